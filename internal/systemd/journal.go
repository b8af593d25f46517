package systemd

import (
	"context"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"time"
)

// ExitReason returns the line in which a unit said why it exited, or "" if the journal has none since then.
// It runs journalctl: the journal has no D-Bus interface, and its library needs cgo.
func (*Bus) ExitReason(ctx context.Context, unit string, since time.Time) string {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	_ = exec.CommandContext(ctx, "journalctl", "--sync").Run() // the last lines may still be in flight
	// The match leaves out systemd's own lines about the unit, which only say that it failed.
	log, _ := exec.CommandContext(ctx, "journalctl", "--quiet", "--no-pager", "--all", "--output=cat", "--lines=2000",
		fmt.Sprintf("--since=@%d", since.Unix()), "_SYSTEMD_UNIT="+unit).Output()
	return reasonIn(string(log))
}

// reasonIn picks the last of the gravest lines. A dying daemon goes on logging, and may print its usage or a stack.
func reasonIn(log string) string {
	const longest = 600
	lines := strings.Split(strings.TrimSpace(log), "\n")
	klogHeader := regexp.MustCompile(`^[IWEF]\d{4} [\d:.]+ +\d+ \S+\] `)
	for _, pattern := range []string{
		`^F\d{4} |^panic: |^Error: |^containerd: |level=fatal|"command failed"|Failed to (run kubelet|start ContainerManager|listen and serve|(validate|load) kubelet)`,
		`^E\d{4} |level=error`,
		`.`,
	} {
		grave := regexp.MustCompile(pattern)
		for _, line := range slices.Backward(lines) {
			if grave.MatchString(line) {
				line = klogHeader.ReplaceAllString(line, "")
				return strings.ToValidUTF8(line[:min(len(line), longest)], "")
			}
		}
	}
	return ""
}

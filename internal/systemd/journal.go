package systemd

import (
	"context"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/coreos/go-systemd/v22/journal"

	"github.com/nodeboot/nodeboot/internal/diag"
)

// Log writes one line to the journal as nodeboot. With no journal, it is lost.
func (*Bus) Log(severity diag.Severity, message string) {
	priority := [...]journal.Priority{diag.Note: journal.PriNotice, diag.Warning: journal.PriWarning, diag.Failure: journal.PriErr, diag.Invalid: journal.PriErr}
	_ = journal.Send(message, priority[severity], map[string]string{"SYSLOG_IDENTIFIER": "nodeboot"})
}

// ExitReason returns the line in which a unit said why it exited, or "" if the journal has none since then.
// It runs journalctl: the journal has no D-Bus interface, and its library needs cgo.
func (*Bus) ExitReason(ctx context.Context, unit string, since time.Time) string {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	_ = exec.CommandContext(ctx, "journalctl", "--sync").Run() // the last lines may still be in flight
	// The match leaves out systemd's own lines about the unit, which only say that it failed.
	log, _ := Journal(ctx, "--output=cat", "--lines=2000", fmt.Sprintf("--since=@%d", since.Unix()), "_SYSTEMD_UNIT="+unit)
	return reasonIn(log)
}

// Journal returns what journalctl prints for those arguments.
// journalctl can take a file that is being written for a truncated one, and succeed without it.
func Journal(ctx context.Context, args ...string) (string, error) {
	const attempts = 3 // a file may really be truncated
	for attempt := 1; ; attempt++ {
		var log, warnings strings.Builder
		cmd := exec.CommandContext(ctx, "journalctl", append([]string{"--quiet", "--no-pager", "--all"}, args...)...)
		cmd.Stdout = &log
		cmd.Stderr = &warnings
		err := cmd.Run()
		if attempt == attempts || !strings.Contains(warnings.String(), "ignoring file") {
			return log.String(), err
		}
	}
}

var fatal = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^F\d{4} |^panic: |^Error: |^containerd: |^the kubelet is held back|level=fatal|"command failed"|Failed to (run kubelet|start ContainerManager|listen and serve|(validate|load) kubelet)`)
})

// FatalReason returns the text of a line with which a daemon exits, or "" for any other line.
func FatalReason(line string) string {
	if fatal().MatchString(line) {
		return reasonIn(line)
	}
	return ""
}

// reasonIn picks the last of the gravest lines. A dying daemon goes on logging, and may print its usage or a stack.
func reasonIn(log string) string {
	const longest = 600
	lines := strings.Split(strings.TrimSpace(log), "\n")
	klogHeader := regexp.MustCompile(`^[IWEF]\d{4} [\d:.]+ +\d+ \S+\] `)
	for _, grave := range []*regexp.Regexp{fatal(), regexp.MustCompile(`^E\d{4} |level=error`), regexp.MustCompile(`.`)} {
		for _, line := range slices.Backward(lines) {
			if grave.MatchString(line) {
				line = klogHeader.ReplaceAllString(line, "")
				return strings.ToValidUTF8(line[:min(len(line), longest)], "")
			}
		}
	}
	return ""
}

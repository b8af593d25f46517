package host

import (
	"context"
	"strings"

	"github.com/nodeboot/nodeboot/internal/rootfs"
)

// The shipped units, and where enabling them puts a link.
const (
	BootUnit   = "nodeboot.service"
	VerifyUnit = "nodeboot-verify.service"
	WantsDir   = "/etc/systemd/system/multi-user.target.wants/"
)

// Platform is what only the checks need to know.
type Platform struct {
	BootID       string
	BootEnabled  bool
	BootRunning  bool
	BootFailed   bool
	AcpidHandler string // the rule by which a running acpid acts on the power button, or ""
}

// BootID returns the kernel's identity of this boot.
func BootID(root rootfs.Root) string { return root.Value("/proc/sys/kernel/random/boot_id") }

// ProbePlatform reads the platform of a live host.
func ProbePlatform(ctx context.Context, root rootfs.Root, bus Systemd) (Platform, error) {
	p := Platform{BootID: BootID(root), BootEnabled: root.Exists(WantsDir + BootUnit)}
	boot, err := bus.Unit(ctx, BootUnit)
	if err != nil {
		return p, err
	}
	p.BootRunning, p.BootFailed = boot.ActiveState == "activating", boot.Crashing()
	acpid, err := bus.Unit(ctx, "acpid.service")
	if err != nil || !acpid.Running() {
		return p, err
	}
	rules, err := root.Glob("/etc/acpi/events/*")
	for _, rule := range rules {
		for line := range strings.Lines(root.Value(rule)) {
			if strings.HasPrefix(line, "event") && strings.Contains(line, "button") && strings.Contains(line, "power") {
				p.AcpidHandler = rule
			}
		}
	}
	return p, err
}

package host

import (
	"strconv"
	"strings"

	"github.com/nodeboot/nodeboot/internal/diag"
	"github.com/nodeboot/nodeboot/internal/rlimit"
	"github.com/nodeboot/nodeboot/internal/rootfs"
	"github.com/nodeboot/nodeboot/internal/sysctl"
)

// SysctlDropIn is nodeboot's file of sysctls.
const SysctlDropIn = "/etc/sysctl.d/" + OwnName

// Sysctls is what the host says of kernel parameters.
type Sysctls struct {
	Baseline map[sysctl.Name]SysctlLine // the winning line of the other files
	Ours     map[sysctl.Name]SysctlLine
	Kernel   map[sysctl.Name]string // the asked ones that the tree's /proc has
}

// SysctlLine is one assignment in sysctl.d.
type SysctlLine struct {
	Value    string
	Place    diag.Place
	Outranks bool
}

// NrOpen is the kernel's ceiling for nofile, or the usual one for a tree with no /proc.
func (s Sysctls) NrOpen() rlimit.Amount {
	n, err := strconv.ParseUint(s.Kernel[sysctl.NrOpen], 10, 64)
	if err != nil {
		return rlimit.DefaultNrOpen
	}
	return rlimit.Amount(n)
}

func readSysctls(root rootfs.Root, asked []sysctl.Name) (Sysctls, error) {
	s := Sysctls{Baseline: map[sysctl.Name]SysctlLine{}, Ours: map[sysctl.Name]SysctlLine{}, Kernel: map[sysctl.Name]string{}}
	for _, name := range asked {
		if value, err := root.ReadFile(name.Path()); err == nil {
			s.Kernel[name] = sysctl.Normal(string(value))
		}
	}
	files, err := dropIns(root, searchPath("sysctl.d"))
	if err != nil {
		return s, err
	}
	for _, file := range files {
		text, err := readOptional(root, file)
		if err != nil {
			return s, err
		}
		into := s.Baseline
		if file == SysctlDropIn {
			into = s.Ours
		}
		for i, line := range strings.Split(text, "\n") {
			key, value, isAssignment := strings.Cut(line, "=")
			if name, ok := sysctl.ParseName(strings.TrimPrefix(strings.TrimSpace(key), "-")); ok && isAssignment {
				into[name] = SysctlLine{sysctl.Normal(value), diag.Place{Source: file, Line: i + 1}, outranksOurs(file)}
			}
		}
	}
	return s, nil
}

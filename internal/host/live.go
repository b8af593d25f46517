package host

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nodeboot/nodeboot/internal/containerd"
	"github.com/nodeboot/nodeboot/internal/rlimit"
	"github.com/nodeboot/nodeboot/internal/rootfs"
	"github.com/nodeboot/nodeboot/internal/systemd"
)

// AddedVariable holds the arguments that nodeboot adds to the kubelet.
// In a running kubelet's environment, it shows what that very run was given.
const AddedVariable = "NODEBOOT_KUBELET_ARGS"

// Live is what is running now.
type Live struct {
	Now              time.Time
	Systemd          systemd.Manager
	Runtime, Kubelet Service
	RaisesSoft       bool // the runtime's build hands containers its hard nofile as their soft one
	Docker           bool // dockerd is running, and would be restarted along with the runtime
	Logind           systemd.Logind
	LogindErr        error
	Containers       []containerd.Container
	Socket           string // on which the runtime listed them, or ""
	ContainersErr    error
}

// Service is a unit, and its main process if it has one.
type Service struct {
	systemd.Unit
	ProcessLimits rlimit.Set
	Argv          []string
	Added         string // the value of AddedVariable
	HoldsLock     bool   // a kubelet in this unit delays shutdown
}

// Systemd is what the live facts come from.
type Systemd interface {
	Manager(ctx context.Context) (systemd.Manager, error)
	Unit(ctx context.Context, name string) (systemd.Unit, error)
	Logind(ctx context.Context) (systemd.Logind, error)
}

// ProbeLive reads the services. A silent logind is a fact, not an error.
func ProbeLive(ctx context.Context, root rootfs.Root, bus Systemd, where Where) (live *Live, err error) {
	live = &Live{}
	if live.Systemd, err = bus.Manager(ctx); err != nil {
		return nil, err
	}
	live.Logind, live.LogindErr = bus.Logind(ctx)
	if live.Runtime, err = probeService(ctx, root, bus, where.RuntimeUnit); err != nil {
		return nil, err
	}
	if live.Kubelet, err = probeService(ctx, root, bus, where.KubeletUnit); err != nil {
		return nil, err
	}
	live.Kubelet.HoldsLock = HoldsLock(root, live.Kubelet.Unit, live.Logind)
	if live.Runtime.Running() {
		live.RaisesSoft = containerd.RaisesSoftLimit(root, fmt.Sprintf("/proc/%d/exe", live.Runtime.PID))
	}
	if slices.Contains(live.Runtime.Dependents, "docker.service") {
		docker, err := bus.Unit(ctx, "docker.service")
		if err != nil {
			return nil, err
		}
		live.Docker = docker.Running()
	}
	live.Now = time.Now()
	return live, nil
}

func probeService(ctx context.Context, root rootfs.Root, bus Systemd, name string) (Service, error) {
	unit, err := bus.Unit(ctx, name)
	s := Service{Unit: unit}
	if err != nil || !unit.Running() {
		return s, err
	}
	proc := fmt.Sprintf("/proc/%d/", unit.PID)
	s.ProcessLimits = rlimit.ParseProc(root.Value(proc + "limits"))
	s.Argv = strings.Split(strings.TrimSuffix(root.Value(proc+"cmdline"), "\x00"), "\x00")
	for variable := range strings.SplitSeq(root.Value(proc+"environ"), "\x00") {
		if value, ok := strings.CutPrefix(variable, AddedVariable+"="); ok {
			s.Added = value
		}
	}
	return s, nil
}

// HoldsLock reports whether the kubelet of this unit, and not some program of that name, delays shutdown.
func HoldsLock(root rootfs.Root, unit systemd.Unit, logind systemd.Logind) bool {
	return unit.Running() && slices.ContainsFunc(logind.Inhibitors, func(lock systemd.Inhibitor) bool {
		// With --kubelet-cgroups the main process leaves the unit's cgroup, so its PID counts too.
		return lock.Who == "kubelet" && lock.Mode == "delay" && lock.Covers("shutdown") &&
			(int(lock.PID) == unit.PID || inCgroup(root, int(lock.PID), unit.Cgroup))
	})
}

func inCgroup(root rootfs.Root, pid int, cgroup string) bool {
	memberships := root.Value(fmt.Sprintf("/proc/%d/cgroup", pid)) + "\n"
	return cgroup != "" && (strings.Contains(memberships, ":"+cgroup+"\n") || strings.Contains(memberships, ":"+cgroup+"/"))
}

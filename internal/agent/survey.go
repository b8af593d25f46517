package agent

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/nodeboot/nodeboot/internal/config"
	"github.com/nodeboot/nodeboot/internal/containerd"
	"github.com/nodeboot/nodeboot/internal/diag"
	"github.com/nodeboot/nodeboot/internal/host"
	"github.com/nodeboot/nodeboot/internal/plan"
	"github.com/nodeboot/nodeboot/internal/rlimit"
	"github.com/nodeboot/nodeboot/internal/state"
	"github.com/nodeboot/nodeboot/internal/sysctl"
)

// survey carries one run through the pipeline: open, configure, probe, plan.
type survey struct {
	Agent
	decoder  decoder
	stack    stack
	instance *state.Instance // nil if boot has never run
	in       plan.Input

	node     node
	problems diag.Report // with the input
	withheld diag.Report
}

// open reads the state and the layers.
func (a Agent) open(reach reach) (s *survey, err error) {
	s = &survey{Agent: a, decoder: decoder{root: a.Root, reach: reach, fetched: map[string]*state.Include{}}}
	if _, err = state.Load(a.Root, state.Path, &s.in.State); err != nil {
		return nil, err
	}
	if s.stack, err = a.readStack(); err != nil {
		return nil, err
	}
	if a.Bus == nil && !a.Instance {
		return s, nil
	}
	var instance state.Instance
	found, err := state.Load(a.Root, state.InstancePath, &instance)
	if found {
		s.instance, s.stack.userData = &instance, instance.Documents
	}
	return s, err
}

// unattended opens and configures for a run that no one watches, with no network.
func (a Agent) unattended(ctx context.Context) (*survey, error) {
	s, err := a.open(offline)
	if err != nil {
		return nil, err
	}
	return s, s.configure(ctx, s.decoder.load(ctx, s.stack, &s.in.State))
}

// configure holds the loaded settings against the kubelet that is there.
func (s *survey) configure(ctx context.Context, l loaded) (err error) {
	if s.node, err = s.findKubelet(ctx, l.settings); err != nil {
		return err
	}
	nrOpen, _ := strconv.ParseUint(s.Root.Value(sysctl.NrOpen.Path()), 10, 64)
	checked := config.Check(l.settings, s.node.target, rlimit.Amount(nrOpen))
	s.in.Settings, s.in.Wiring = checked.Settings, s.node.wiring
	s.withheld = checked.Withheld
	s.in.BadFlags = s.node.hostFlagProblems()
	s.problems = slices.Concat(l.problems, s.node.problems, checked.Problems)
	return nil
}

// probeTree reads every file that the plan may need.
func (s *survey) probeTree() (err error) {
	stored := s.in.State
	paths := slices.Concat(s.in.Wiring.Files(), stored.Files, slices.Collect(maps.Keys(stored.Specs)), s.in.Drop)
	for _, r := range s.in.Save {
		paths = append(paths, r.Path)
	}
	s.in.Self = Self(s.Root)
	s.in.Facts, err = host.Probe(s.Root, s.in.Wiring.Where, paths, plan.SysctlsOf(s.in.Settings, stored))
	return err
}

// probe reads the tree, and the live host if there is one.
func (s *survey) probe(ctx context.Context) error {
	if err := s.probeTree(); err != nil || s.Bus == nil {
		return err
	}
	live, err := host.ProbeLive(ctx, s.Root, s.Bus, s.in.Wiring.Where)
	if err != nil {
		return diag.Newf(diag.Failure, "systemd-silent", diag.Place{}, "%v", err).
			Fixf("Run this as root on a host that systemd has booted. For an image or a chroot, use --root.")
	}
	if live.Runtime.Running() {
		ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
		defer cancel()
		live.Containers, live.ContainersErr = containerd.List(ctx, s.Root, s.in.Facts.Runtime.Socket)
		if live.ContainersErr == nil {
			live.Socket = s.in.Facts.Runtime.Socket
		}
	}
	s.in.Facts.Live = live
	return nil
}

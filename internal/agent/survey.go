package agent

import (
	"context"
	"maps"
	"os"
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

// Request is what the user asked of plan, apply or explain.
type Request struct {
	Files     []Input
	Replace   bool
	Force     bool
	NoRestart bool
}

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
	s.in.Self = s.Self()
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

func installPaths() []string {
	return []string{"/usr/bin/nodeboot", "/usr/local/bin/nodeboot", "/opt/bin/nodeboot"}
}

// Self is the path that the kubelet's unit runs. An installed copy comes first, since this one may be in /tmp.
func (a Agent) Self() string {
	installed := installPaths()
	if i := slices.IndexFunc(installed, a.Root.Exists); i >= 0 {
		return installed[i]
	}
	if running, err := os.Executable(); err == nil && a.Root.IsHost() {
		return running
	}
	return installed[0]
}

// attended runs the pipeline for a person: any error in the input stops it before the host is probed.
func (a Agent) attended(ctx context.Context, req Request) (*survey, Outcome) {
	s, err := a.open(online)
	if err != nil {
		return nil, failed(nil, err)
	}
	before := s.stack.files[LocalFile]
	s.in.Save, s.in.Force, s.in.NoRestart = a.overlay(s.stack, req.Files), req.Force, req.NoRestart
	l := s.decoder.load(ctx, s.stack, nil)
	if err := s.configure(ctx, l); err != nil {
		return nil, failed(l.problems, err)
	}
	if s.problems.Failed() {
		return nil, refused(s.problems)
	}
	if a.Bus != nil && len(req.Files) > 0 && !req.Replace {
		s.problems.Add(s.decoder.droppedKeys(ctx, before, s.stack.files[LocalFile], req.Files)...)
	}
	if err := s.probe(ctx); err != nil {
		return nil, failed(s.problems, err)
	}
	p := plan.Make(s.in)
	maps.Copy(l.applied, asSaved(s.in.Save))
	p.State.Applied, p.State.Undone = l.applied, nil
	return s, planned(p, s.problems, p.Problems, s.selfProblems(p), s.treeProblems(req))
}

// Plan works out what Apply would do.
func (a Agent) Plan(ctx context.Context, req Request) Outcome {
	s, outcome := a.attended(ctx, req)
	if s == nil {
		return outcome
	}
	// The host's flags are not nodeboot's input, so they count against a plan only when it is asked about a version.
	for _, problem := range s.in.BadFlags {
		if a.Version == 0 {
			problem.Severity = diag.Warning
		}
		outcome.Problems.Add(problem)
	}
	if a.Root.Exists(state.JournalPath) {
		outcome.Problems.Add(diag.Newf(diag.Warning, "interrupted", diag.In(state.JournalPath), "a change is under way or was cut short, and this plan starts from its files").
			Fixf("\"nodeboot apply\" rolls such a change back first."))
	}
	return outcome
}

// Explain returns the settings in effect once the request is applied. What would refuse an apply does not hide them.
func (a Agent) Explain(ctx context.Context, req Request) (config.Settings, diag.Report) {
	req.Replace = true
	s, outcome := a.attended(ctx, req)
	if s == nil {
		return nil, outcome.Problems
	}
	problems := outcome.Problems.AtLeast(diag.Warning)
	for i := range problems {
		problems[i].Severity = diag.Warning
	}
	return outcome.Plan.Settings, problems
}

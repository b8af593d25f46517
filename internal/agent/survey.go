package agent

import (
	"context"
	"slices"

	"github.com/nodeboot/nodeboot/internal/apply"
	"github.com/nodeboot/nodeboot/internal/concern"
	"github.com/nodeboot/nodeboot/internal/diag"
	"github.com/nodeboot/nodeboot/internal/host"
	"github.com/nodeboot/nodeboot/internal/plan"
	"github.com/nodeboot/nodeboot/internal/resource"
	"github.com/nodeboot/nodeboot/internal/state"
)

// survey carries one run through the pipeline: open, configure, probe, plan.
type survey struct {
	Agent
	decoder  decoder
	layers   map[string]*layer // by path, or userData
	instance *state.Instance   // nil if boot has never run
	faults   diag.Report       // files of nodeboot's own that could not be read
	// userDataLost means that the stored user-data is among those, and that nothing stands in for it.
	userDataLost bool

	in              plan.Input
	program         host.Program
	healing         state.Healing
	runtimeFindings map[string]state.Finding
	problems        diag.Report // with the input
	withheld        diag.Report
}

func (a Agent) newSurvey(reach reach) *survey {
	s := &survey{Agent: a, decoder: newDecoder(a.Root, a.Concerns, reach), layers: map[string]*layer{}}
	s.in = plan.Input{Root: a.Root, Concerns: a.Concerns, Input: concern.Input{State: state.Read(a.Root), Logind: a.Bus, Run: a.Run}}
	if err := s.in.State.Err; err != nil {
		s.faults.Add(problemOf(err))
	}
	return s
}

// open reads the state and the layers, as far as it can.
func (a Agent) open(reach reach) *survey {
	s := a.newSurvey(reach)
	s.readFiles()
	if a.Bus == nil && !a.Instance {
		return s
	}
	var err error
	if s.instance, err = state.Load[state.Instance](a.Root, state.InstancePath); err != nil {
		s.faults.Add(problemOf(err))
		s.instance, _ = state.Load[state.Instance](a.Root, state.InstanceSpare)
		s.userDataLost = s.instance == nil
	}
	if s.instance != nil && len(s.instance.Documents) > 0 {
		s.layers[userData] = &layer{docs: s.instance.Documents, excused: s.instance.Flawed}
	}
	return s
}

// barred returns the faults that no run may go on after: the state is a newer nodeboot's, or is not for this user.
func (s *survey) barred() diag.Report {
	return slices.DeleteFunc(slices.Clone(s.faults), func(p diag.Problem) bool { return p.ID != state.Newer && p.ID != "needs-root" })
}

// configure merges the layers, and holds the settings against the kubelet that is there.
func (s *survey) configure(ctx context.Context) {
	settings, problems := s.merge(ctx)
	s.in.Machine = s.machine(settings)
	checker := concern.Checker{Settings: settings, Host: s.Root.Reader()}
	checker.Target, checker.Problems = s.findKubelet(ctx, settings)
	checker.Run(s.Concerns)
	s.in.Settings, s.withheld, s.problems = checker.Settings, checker.FromKubelet, slices.Concat(problems, checker.Problems)
	if l := s.layers[userData]; l != nil && l.excused {
		holds := l.holds()
		s.withheld = slices.DeleteFunc(s.withheld, holds)
		for i, p := range s.problems {
			if holds(p) {
				s.problems[i].Severity = min(p.Severity, diag.Warning)
			}
		}
	}
	s.in.BadFlags = s.badFlags(checker.Target)
}

// probe reads the live host, if there is one.
func (s *survey) probe(ctx context.Context) (err error) {
	if s.Bus != nil {
		s.in.Live, err = host.ProbeLive(ctx, s.Root, s.Bus, s.in.Wiring.Where)
	}
	return err
}

// carryOutWhatItCan is for a run that no one watches. A file that cannot be written costs only its own concern.
func (s *survey) carryOutWhatItCan(ctx context.Context) Outcome {
	var failures diag.Report
	for {
		p := s.plan()
		if s.in.Scope == resource.Everything {
			p.State.Applied = s.lastGoodAfter(slices.Concat(s.problems, p.Problems))
		}
		outcome := s.carryOut(ctx, apply.Job{Plan: p, Live: s.in.Live, Mode: apply.NoWait}, slices.Concat(failures, p.AllProblems()))
		if path := outcome.Unwritable; !p.Touches(path) {
			return outcome
		}
		failures, s.in.Unwritable = outcome.Problems.AtLeast(diag.Failure), append(s.in.Unwritable, outcome.Unwritable)
	}
}

package agent

import (
	"context"
	"maps"

	"github.com/nodeboot/nodeboot/internal/config"
	"github.com/nodeboot/nodeboot/internal/diag"
	"github.com/nodeboot/nodeboot/internal/plan"
	"github.com/nodeboot/nodeboot/internal/state"
	"github.com/nodeboot/nodeboot/internal/userdata"
)

// Request is what the user asked of plan, apply or explain.
type Request struct {
	Files     []userdata.Input
	Replace   bool
	Force     bool
	NoRestart bool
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

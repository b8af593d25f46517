package agent

import (
	"context"
	"slices"

	"github.com/nodeboot/nodeboot/internal/diag"
	"github.com/nodeboot/nodeboot/internal/plan"
	"github.com/nodeboot/nodeboot/internal/resource"
	"github.com/nodeboot/nodeboot/internal/state"
	"github.com/nodeboot/nodeboot/internal/userdata"
)

// lastGood returns a layer's documents from when it last passed every check.
func (s *survey) lastGood(name string) []userdata.Document {
	if name != userData {
		return s.in.State.Applied[name]
	} else if s.instance == nil || s.instance.Flawed {
		return nil
	}
	return s.instance.Documents
}

// configureOrFallBack is configure for a run that no one watches. A layer that has changed gives way to its
// last good copy if that ends an error. One that has no such copy loses only its bad keys.
func (s *survey) configureOrFallBack(ctx context.Context) {
	var abandoned diag.Report
	for _, name := range s.order() {
		if s.in.State.WasUndone(name, s.layers[name].docs) {
			s.layers[name] = &layer{docs: s.lastGood(name)}
			abandoned.Add(diag.Newf(diag.Failure, "undone", diag.In(name), "apply had to undo a change with this file in it, so what was there before is in use").
				Fixf("Correct it, then run \"nodeboot apply\"."))
		}
	}
	s.configure(ctx)
	for _, name := range slices.Backward(s.order()) {
		tried, good := s.layers[name], s.lastGood(name)
		if len(good) == 0 || slices.Equal(good, tried.docs) && !tried.problems.Failed() {
			continue
		}
		before := s.errors()
		if len(before) == 0 {
			break
		}
		s.layers[name] = &layer{docs: good}
		s.configure(ctx)
		if ended := without(before, s.errors()); len(ended) > 0 {
			abandoned.Add(ended...)
		} else {
			s.layers[name] = tried
			s.configure(ctx)
		}
	}
	s.in.Incomplete = s.in.Incomplete || s.userDataLost
	for name, l := range s.layers {
		// What was once read whole, and now is not, may hold settings that are in effect.
		unread := slices.ContainsFunc(l.problems, func(p diag.Problem) bool { return p.Severity == diag.Failure })
		s.in.Incomplete = s.in.Incomplete || unread && (s.in.State.Err != nil || len(l.docs) > 0 && slices.Equal(l.docs, s.lastGood(name)))
	}
	s.problems = slices.Concat(s.faults, abandoned, s.problems)
	s.readFindings()
	s.withholdFromRuntime()
}

// without returns the problems that are not among the others, on whichever line.
func without(problems, others diag.Report) diag.Report {
	identity := func(p diag.Problem) diag.Problem {
		return diag.Problem{ID: p.ID, Place: diag.In(p.Place.Source), Message: p.Message}
	}
	stay := map[diag.Problem]bool{}
	for _, p := range others {
		stay[identity(p)] = true
	}
	return slices.DeleteFunc(problems, func(p diag.Problem) bool { return stay[identity(p)] })
}

// errors returns those of the input, and those that this host's kubelet has with it.
func (s *survey) errors() diag.Report {
	in := s.in
	in.Scope = resource.KubeletStart
	return slices.Concat(s.problems, plan.Make(in).Delivery.Files.Problems).AtLeast(diag.Failure)
}

// passed reports whether none of the errors lies in the layer.
func (l *layer) passed(problems diag.Report) bool {
	return !l.problems.Failed() && !slices.ContainsFunc(problems.AtLeast(diag.Failure), l.holds())
}

// lastGoodAfter returns each file's last good documents, once a run with these problems is over.
func (s *survey) lastGoodAfter(problems diag.Report) state.Documents {
	good := state.Documents{}
	for name, l := range s.layers {
		docs := l.docs
		if !l.passed(problems) {
			docs = s.lastGood(name)
		}
		if name != userData && len(docs) > 0 {
			good[name] = docs
		}
	}
	return good
}

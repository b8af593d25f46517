package agent

import (
	"slices"

	"github.com/nodeboot/nodeboot/internal/config"
	"github.com/nodeboot/nodeboot/internal/diag"
	"github.com/nodeboot/nodeboot/internal/host"
	"github.com/nodeboot/nodeboot/internal/layout"
	"github.com/nodeboot/nodeboot/internal/plan"
	"github.com/nodeboot/nodeboot/internal/state"
)

// treeProblems points out what a run on a tree would otherwise do without a word.
func (s *survey) treeProblems(req Request) (problems diag.Report) {
	if s.Bus != nil {
		return nil
	}
	if s.in.Wiring.Carrier == layout.NoKubelet && s.in.Facts.Runtime.Unit.Path == "" {
		problems.Add(diag.Newf(diag.Warning, "no-runtime", diag.Place{}, "this tree has no %s either", s.in.Wiring.RuntimeUnit).
			Fixf("Check that --root names the top of the image."))
	}
	if !s.Instance && s.Root.Exists(state.InstancePath) {
		problems.Add(diag.Newf(diag.Note, "instance-ignored", diag.In(state.InstancePath), "with --root, the user-data stored here is left out"))
	}
	isGiven := func(place diag.Place) bool {
		return slices.ContainsFunc(req.Files, func(in Input) bool { return in.Name == place.Source })
	}
	for _, winner := range s.in.Settings {
		if i := slices.IndexFunc(winner.Shadows, func(lower config.Shadow) bool { return isGiven(lower.Origin) }); i >= 0 && !isGiven(winner.Origin) {
			problems.Add(diag.Newf(diag.Warning, "shadowed", winner.Shadows[i].Origin, "%s has no effect, since %s loads later", winner.Name(), winner.Origin).
				Fixf("Change it there, or give this file a name that sorts after that one."))
		}
	}
	return problems
}

// selfProblems points out a kubelet unit that would run a nodeboot which may not stay where it is.
func (s *survey) selfProblems(p plan.Plan) diag.Report {
	if s.in.Wiring.Carrier == layout.NoKubelet || !p.Touches(host.UnitDropIn(s.in.Wiring.KubeletUnit)) {
		return nil
	}
	if !s.Root.Exists(s.in.Self) {
		return diag.Report{diag.Newf(diag.Note, "not-installed", diag.In(s.in.Self), "nodeboot is not in this tree yet, and the kubelet gets its settings only once it is")}
	}
	if !slices.Contains(installPaths(), s.in.Self) {
		return diag.Report{diag.Newf(diag.Warning, "not-installed", diag.In(s.in.Self), "the kubelet's unit will run nodeboot from here at each start").
			Fixf("Keep it there, or install it as %s and apply again.", installPaths()[1])}
	}
	return nil
}

package agent

import (
	"slices"

	"github.com/nodeboot/nodeboot/internal/config"
	"github.com/nodeboot/nodeboot/internal/diag"
	"github.com/nodeboot/nodeboot/internal/host"
	"github.com/nodeboot/nodeboot/internal/state"
	"github.com/nodeboot/nodeboot/internal/userdata"
)

// treeProblems points out what a run on a tree would otherwise do without a word.
func (s *survey) treeProblems(req Request) (problems diag.Report) {
	if s.Bus != nil {
		return nil
	}
	r := s.Root.Reader()
	if s.in.Wiring.Carrier == nil && host.UnitPath(r, s.in.Wiring.RuntimeUnit) == "" {
		problems.Add(diag.Newf(diag.Warning, "no-runtime", diag.Place{}, "this tree has no %s either", s.in.Wiring.RuntimeUnit).
			Fixf("Check that --root names the top of the image."))
	}
	if !s.Instance && r.Exists(state.InstancePath) {
		problems.Add(diag.Newf(diag.Note, "instance-ignored", diag.In(state.InstancePath), "with --root, the user-data stored here is left out"))
	}
	isGiven := func(place diag.Place) bool {
		return slices.ContainsFunc(req.Files, func(in userdata.Input) bool { return in.Name == place.Source })
	}
	for _, winner := range s.in.Settings {
		if i := slices.IndexFunc(winner.Shadows, func(lower config.Shadow) bool { return isGiven(lower.Origin) }); i >= 0 && !isGiven(winner.Origin) {
			problems.Add(diag.Newf(diag.Warning, "shadowed", winner.Shadows[i].Origin, "%s has no effect, since %s loads later", winner.Name(), winner.Origin).
				Fixf("Change it there, or give this file a name that sorts after that one."))
		}
	}
	return append(problems, r.Problems()...)
}

package verify

import (
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/internal/diag"
	"github.com/nodeboot/nodeboot/internal/plan"
	"github.com/nodeboot/nodeboot/internal/state"
)

func files(s Subject) Check {
	if s.Interrupted {
		return is(Fail, "a change is under way, or was cut short (%s)", state.JournalPath).fix(runApply)
	}
	// What only stands in the way of an action is for the check of that service.
	blockers := slices.Concat(s.Input, s.Plan.Problems).AtLeast(diag.Failure)
	blockers = slices.DeleteFunc(blockers, func(p diag.Problem) bool { return slices.Contains(s.Plan.Holdups, p) })
	if len(blockers) > 0 {
		return is(Fail, "%s", strings.Join(causes(blockers), "\n")).fix("%s", blockers[0].Fix)
	}
	var differ []string
	for _, c := range s.Plan.Changes {
		if c.Kind != plan.Sysctl {
			differ = append(differ, c.Path+map[plan.Op]string{plan.Create: " is missing", plan.Update: " is out of date", plan.Remove: " is left over"}[c.Op])
		}
	}
	check := is(Pass, "nodeboot's files are as planned")
	switch {
	case len(differ) > 0 && !s.Touched:
		check = is(Warn, "nodeboot has not been applied here").fix(runApply)
	case len(differ) > 0:
		check = is(Fail, "%s", strings.Join(differ, "\n")).fix(runApply)
	}
	// Notes say what local.yaml shadows, and warnings what was withheld.
	check.Message = strings.Join(append([]string{check.Message}, causes(s.Input)...), "\n")
	return check
}

func causes(problems diag.Report) []string {
	var lines []string
	for _, p := range problems {
		lines = append(lines, p.Cause())
	}
	return lines
}

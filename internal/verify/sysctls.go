package verify

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

func sysctls(s Subject) Check {
	want := s.Plan.Goal.Sysctls
	if len(want) == 0 {
		return is(Skip, "none are set")
	}
	var wrong []string
	for _, name := range slices.Sorted(maps.Keys(want)) {
		got, known := s.Facts.Sysctls.Kernel[name]
		switch theirs := s.Facts.Sysctls.Baseline[name]; {
		case !known:
			wrong = append(wrong, fmt.Sprintf("this kernel has no %s", name))
		case got != want[name] && got == theirs.Value:
			wrong = append(wrong, fmt.Sprintf("%s is %s, not %s, as set by %s", name, got, want[name], theirs.Place))
		case got != want[name]:
			wrong = append(wrong, fmt.Sprintf("%s is %s, not %s", name, got, want[name]))
		}
	}
	if len(wrong) > 0 {
		return is(Fail, "%s", strings.Join(wrong, "\n")).fix(runApply)
	}
	return is(Pass, "the kernel has the planned values (%d)", len(want))
}

package agent

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/internal/config"
	"github.com/nodeboot/nodeboot/internal/diag"
	"github.com/nodeboot/nodeboot/internal/kubelet"
	"github.com/nodeboot/nodeboot/internal/layout"
	"github.com/nodeboot/nodeboot/internal/plan"
	"github.com/nodeboot/nodeboot/internal/resource"
	"github.com/nodeboot/nodeboot/internal/schema"
)

// What a node does when a setting could not be put into effect at boot or at a kubelet start.
const (
	keyOnFailure = "onFailure"

	carryOn config.Text = "continue"
	taint   config.Text = "taint"
	stop    config.Text = "stop"
)

// DegradedTaint is what a node registers with under "onFailure: taint".
const DegradedTaint = "nodeboot/degraded=true:NoSchedule"

// bootFailures tells the kubelet's starts what this boot could not put into effect. The next boot or apply replaces that verdict.
const bootFailures = "/run/nodeboot/boot-failures"

func onFailureKeys(d *config.Decoder) config.Keys {
	choices := []string{string(carryOn), string(taint), string(stop)}
	choice := config.Scalar(schema.OneOf(choices...), func(f config.Field, text string) {
		if slices.Contains(choices, text) {
			d.Set(f, keyOnFailure, config.Text(text))
		} else {
			f.Invalid("bad-value", fmt.Sprintf("%q is not a valid value", text), "Write continue, taint or stop.")
		}
	})
	return config.Keys{keyOnFailure: d.Setting(keyOnFailure, choice).
		About("What the node does when a setting cannot be put into effect: run without it, also register with the taint " + DegradedTaint + ", or hold the kubelet back.")}
}

func (s *survey) onFailure() config.Text {
	policy, _, _ := config.Get[config.Text](s.in.Settings, keyOnFailure)
	return cmp.Or(policy, carryOn)
}

// plan makes the plan, and makes it again with the taint if it leaves a setting out and onFailure asks for that.
func (s *survey) plan() plan.Plan {
	in := s.in
	policy, setting, _ := config.Get[config.Text](in.Settings, keyOnFailure)
	in.Kubelet = layout.Request{Withhold: s.healing.Findings, MayHold: policy == stop, Follow: policy == taint}
	p := plan.Make(in)
	if policy == taint && s.failures(p).Failed() {
		in.Kubelet.Taint = kubelet.Text{Text: DegradedTaint, Place: setting.Origin}
		p = plan.Make(in)
	}
	if policy != "" {
		p.Settings = append(p.Settings, setting)
		p.Settings.Sort()
	}
	return p
}

// failures returns the errors that keep a setting from being in effect.
func (s *survey) failures(p plan.Plan, more ...diag.Problem) diag.Report {
	failures := slices.Concat(s.problems, p.Problems, p.Delivery.Withheld, more).AtLeast(diag.Failure)
	// An undo must be able to start the kubelet again, and leaves it just as it was.
	failures = slices.DeleteFunc(failures, func(p diag.Problem) bool { return p.ID == "undone" })
	if !slices.Contains(s.in.Drop, bootFailures) {
		r := s.Root.Reader()
		for line := range strings.Lines(r.Value(bootFailures)) {
			failures.Add(diag.Newf(diag.Failure, "boot-failed", diag.Place{}, "at boot: %s", strings.TrimSpace(line)))
		}
		failures.Add(r.Problems()...)
	}
	return failures
}

// noteBootFailures leaves the errors of a boot for the kubelet's starts, where onFailure acts on them.
func (s *survey) noteBootFailures(problems diag.Report) error {
	// Each start reads the configuration files itself, and so sees when they are mended.
	errors := slices.DeleteFunc(problems.AtLeast(diag.Failure), func(p diag.Problem) bool { return strings.HasPrefix(p.Place.Source, path.Dir(ConfDir)) })
	if len(errors) > 0 && s.onFailure() != carryOn {
		return s.Root.WriteFile(bootFailures, []byte(strings.Join(errors.Causes(), "\n")), resource.Private)
	}
	return s.Root.Remove(bootFailures)
}

// heldBack is the problem that keeps a kubelet from starting under "onFailure: stop".
const heldBack = "held-back"

// HoldsKubeletBack reports whether the kubelet's unit must not start.
func (o Outcome) HoldsKubeletBack() bool {
	return slices.ContainsFunc(o.Problems, func(p diag.Problem) bool { return p.ID == heldBack })
}

func holdBack(failures diag.Report) diag.Problem {
	return diag.Newf(diag.Failure, heldBack, diag.Place{}, "the kubelet is held back, as \"onFailure: stop\" asks: %s", failures[0].Cause()).
		Fixf("Correct that, then run \"nodeboot apply\", or \"systemctl restart nodeboot\" for new user-data.")
}

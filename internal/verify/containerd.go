package verify

import (
	"fmt"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/internal/host"
	"github.com/nodeboot/nodeboot/internal/plan"
	"github.com/nodeboot/nodeboot/internal/rlimit"
)

func limits(s Subject) Check {
	runtime := s.Facts.Live.Runtime
	if !runtime.Running() {
		return down(runtime)
	}
	if s.Plan.Drift.StaleSpec {
		return awaitsGenerator(s, "the base runtime spec")
	}
	now := s.Plan.Drift.Limits
	for _, r := range rlimit.Resources() {
		if want, managed := s.Plan.Goal.Limits[r]; managed && !plan.Satisfies(r, now[r], want) {
			return is(Fail, "new containers get %s %s, not %s\n%s", r, plan.Received(s.Facts, r, now[r]), want, limitCause(s, r)).fix(runApply)
		}
	}
	if why := s.Plan.Drift.Runtime; why != "" {
		return is(Fail, "%s needs a restart: %s", runtime.Name, why).fix(runApply)
	}
	shown := rlimit.Set{}
	for r := range s.Plan.Goal.Limits {
		shown[r] = now[r]
	}
	shown[rlimit.NoFile] = plan.Received(s.Facts, rlimit.NoFile, now[rlimit.NoFile])
	if want, managed := s.Plan.Goal.Limits[rlimit.NoFile]; managed && shown[rlimit.NoFile] != now[rlimit.NoFile] {
		return is(Warn, "new containers get %s, not nofile %s\n%s", shown, want, plan.RaisedSoftCause).
			fix("use a newer build of containerd and runc, or pin the limit in a base runtime spec")
	}
	const absurd = 1 << 29 // what infinity comes to on a newer systemd is twice this
	if now[rlimit.NoFile].Soft > absurd {
		return is(Warn, "new containers get %s, and programs that size tables by it can run out of memory", shown).
			fix("set containerd.limits.nofile to high")
	}
	return is(Pass, "new containers get %s", shown)
}

func limitCause(s Subject, r rlimit.Resource) string {
	runtime := s.Facts.Runtime
	_, option, set := runtime.Unit.Limit(r)
	_, ours := s.Facts.Files[host.UnitDropIn(runtime.Unit.Name)]
	pin, pinned := runtime.Pins[r]
	switch {
	case pinned:
		return fmt.Sprintf("pinned by %s:%d", runtime.Spec, pin.Line)
	case set && (option.Outranks || !ours):
		return fmt.Sprintf("set by %s=%s in %s", option.Name, option.Value, option.Place)
	case ours:
		return runtime.Unit.Name + " was started before the planned limit was loaded"
	default:
		return fmt.Sprintf("%s has no %s line", runtime.Unit.Name, r.Directive())
	}
}

func runningLimits(s Subject) Check {
	live := s.Facts.Live
	switch {
	case !live.Runtime.Running():
		return is(Skip, "%s is not running", live.Runtime.Name)
	case s.Plan.Drift.StaleSpec:
		return is(Skip, "new containers do not get the planned limits yet")
	case live.ContainersErr != nil:
		return is(Warn, "cannot list containers: %v", live.ContainersErr).fix("systemctl status %s", live.Runtime.Name)
	}
	want := rlimit.Set{rlimit.NoFile: s.Plan.Drift.Limits[rlimit.NoFile]}
	for r, limit := range s.Plan.Goal.Limits {
		want[r] = limit
	}
	want[rlimit.NoFile] = plan.Received(s.Facts, rlimit.NoFile, want[rlimit.NoFile])
	var pods []string
	for _, c := range live.Containers {
		for _, r := range rlimit.Resources() {
			limit, wanted := want[r]
			if got, known := c.Given[r]; wanted && known && !plan.Satisfies(r, got, limit) && (r != rlimit.NoFile || !c.Annotated) {
				pods = append(pods, fmt.Sprintf("%s/%s (%s %s)", c.Namespace, c.Pod, r, got))
				break
			}
		}
	}
	if pods = slices.Compact(pods); len(pods) > 0 {
		return is(Warn, "these pods still have the limits that they started with:\n%s", strings.Join(pods, "\n")).
			fix("recreate those pods when it suits; restarting a container in the same pod is not enough")
	}
	return is(Pass, "running containers have these limits too (%d)", len(live.Containers))
}

package plan

import (
	"fmt"
	"maps"
	"slices"

	"github.com/nodeboot/nodeboot/internal/diag"
	"github.com/nodeboot/nodeboot/internal/host"
	"github.com/nodeboot/nodeboot/internal/state"
	"github.com/nodeboot/nodeboot/internal/systemd"
)

// actions plans each step that live state needs, and no other.
func (p *planner) actions() {
	p.Drift.Limits = p.limitsNow()
	live := p.in.Facts.Live
	if live == nil {
		// A change to a running host's tree goes behind the services' backs, so no run can be vouched for any longer.
		if len(p.Changes) > 0 && p.in.Scope != KubeletStart {
			maps.DeleteFunc(p.State.Runs, func(_ string, run state.Run) bool { return !run.Owed })
		}
		return
	}
	if live.Systemd.Stopping || live.Logind.ShuttingDown {
		p.Problems.Add(diag.Newf(diag.Failure, "shutting-down", diag.Place{}, "the node is shutting down, and a restarted kubelet would start its pods again").
			Fixf("Apply again after the next boot."))
		return
	}
	p.reloadSystemd(live)
	p.rereadLogind(live)
	p.restarts(live)
}

func (p *planner) act(verb Verb, unit, why string) {
	p.Actions = append(p.Actions, Action{Verb: verb, Unit: unit, Why: why})
}

func (p *planner) reloadSystemd(live *host.Live) {
	for _, service := range []host.Service{live.Runtime, live.Kubelet} {
		dropIn := host.UnitDropIn(service.Name)
		// systemd does not always notice a drop-in in a directory that is new.
		loaded := slices.Contains(service.DropIns, dropIn)
		if service.Loaded() && (p.Touches(dropIn) || loaded != p.present(dropIn) || loaded && service.NeedsReload) {
			p.act(ReloadSystemd, "", "the files of "+service.Name+" changed")
			return
		}
	}
	if slices.ContainsFunc(p.in.Drop, func(path string) bool { return p.Touches(path) && isUnitPath(path) }) {
		p.act(ReloadSystemd, "", "a unit is disabled")
	}
}

// ManagesDelay reports whether nodeboot has a say in logind's delay.
func (p Plan) ManagesDelay() bool {
	return slices.ContainsFunc(p.Resources, func(r Resource) bool { return r.Path == host.LogindDropIn })
}

func (p *planner) rereadLogind(live *host.Live) {
	switch {
	case !p.ManagesDelay() && !p.Touches(host.LogindDropIn) || slices.Contains(p.Held, host.LogindDropIn):
	case live.LogindErr != nil:
		problem := systemd.SilentLogind(live.LogindErr)
		if !p.ManagesDelay() {
			problem.Severity = diag.Warning
		}
		p.Problems.Add(problem)
	case live.Logind.Delay != p.Goal.Delay:
		p.act(RereadLogind, systemd.LogindUnit, fmt.Sprintf("its delay goes from %s to %s", diag.Seconds(live.Logind.Delay), diag.Seconds(p.Goal.Delay)))
	}
}

// NeedsLock reports whether the kubelet's shutdown lock is nodeboot's to bring about.
func (p Plan) NeedsLock() bool {
	return p.ManagesDelay() && p.Goal.Periods.Need() > 0 && !p.Drift.StaleKubelet
}

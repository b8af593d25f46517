package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/nodeboot/nodeboot/internal/config"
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
	if live.Runtime.Running() {
		p.Drift.Runtime = p.runtimeDrift(live.Runtime)
	}
	if live.Kubelet.Running() {
		p.Drift.Kubelet = p.kubeletDrift(live.Kubelet)
	}
	if live.Runtime.Name == live.Kubelet.Name {
		p.restart(live.Runtime, cmp.Or(p.Drift.Runtime, p.kubeletReason(live)))
		return
	}
	p.restart(live.Runtime, p.Drift.Runtime)
	why := p.kubeletReason(live)
	if why == "" && len(p.Restarts()) > 0 && live.Kubelet.Running() && slices.Contains(live.Runtime.Dependents, live.Kubelet.Name) {
		why = "it requires " + live.Runtime.Name
	}
	p.restart(live.Kubelet, why)
}

// BlocksOnlyActions reports whether a problem leaves the files alone, and stands only in the way of a reload or restart.
func BlocksOnlyActions(problem diag.Problem) bool {
	return slices.Contains([]string{"shutting-down", "logind-silent", "kill-mode", "restarts-docker"}, problem.ID)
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
		p.act(RereadLogind, systemd.LogindUnit, fmt.Sprintf("its delay goes from %s to %s", config.Seconds(live.Logind.Delay), config.Seconds(p.Goal.Delay)))
	}
}

// NeedsLock reports whether the kubelet's shutdown lock is nodeboot's to bring about.
func (p Plan) NeedsLock() bool {
	return p.ManagesDelay() && p.Goal.Periods.Need() > 0 && !p.Drift.StaleKubelet
}

func (p *planner) kubeletReason(live *host.Live) string {
	switch {
	case p.in.Wiring.Kubelet.Awaits != "":
		return "" // it could not start again, and prestart will follow the join
	case live.Kubelet.Crashing() && live.Kubelet.ActiveState != "failed" && p.Touches(p.in.Wiring.SettingsFile):
		return "its settings change"
	case live.Kubelet.Running() && p.Drift.Kubelet == "" && p.NeedsLock() && live.LogindErr == nil && !live.Kubelet.HoldsLock:
		return "it holds no shutdown lock, and tries for one only as it starts"
	}
	return p.Drift.Kubelet
}

// restart plans a restart if there is a reason, and records what is known of the present run.
func (p *planner) restart(service host.Service, why string) {
	if service.Running() && slices.ContainsFunc(p.Changes, func(c Change) bool { return c.Kind == Owned || c.Kind == Keys }) {
		drifted := service.Name == p.in.Wiring.RuntimeUnit && p.Drift.Runtime != "" || service.Name == p.in.Wiring.KubeletUnit && p.Drift.Kubelet != ""
		p.State.NoteRuns(map[string]state.Run{service.Name: {Started: service.Started.UTC(), Owed: drifted}})
	}
	if why != "" && (p.in.NoRestart || service.Name != p.in.Wiring.RuntimeUnit || p.sparesContainers(service)) {
		p.act(Restart, service.Name, why)
	}
}

// sparesContainers refuses a restart of the runtime that would stop containers.
func (p *planner) sparesContainers(runtime host.Service) bool {
	const later = "Or apply with --no-restart, and drain the node before the restart."
	switch {
	case runtime.KillMode != "process" && runtime.KillMode != "none":
		place := diag.In(runtime.Name)
		if modes := p.in.Facts.Runtime.Unit.All("KillMode"); len(modes) > 0 {
			place = modes[len(modes)-1].Place
		}
		p.Problems.Add(diag.Newf(diag.Failure, "kill-mode", place, "%s has KillMode=%s, so restarting it would kill the containers' shims", runtime.Name, runtime.KillMode).
			Fixf("Set KillMode=process in a drop-in, and run systemctl daemon-reload. %s", later))
	case p.in.Facts.Live.Docker:
		p.Problems.Add(diag.Newf(diag.Failure, "restarts-docker", diag.In("docker.service"), "restarting %s would restart Docker, which stops Docker's containers", runtime.Name).
			Fixf("Have docker.service want it instead of requiring it. %s", later))
	default:
		return true
	}
	return false
}

package plan

import (
	"cmp"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/internal/diag"
	"github.com/nodeboot/nodeboot/internal/host"
	"github.com/nodeboot/nodeboot/internal/state"
)

// restarts plans the runtime's restart, and then the kubelet's.
func (p *planner) restarts(live *host.Live) {
	if live.Runtime.Running() {
		p.Drift.Runtime = p.runtimeDrift(live.Runtime)
	}
	if live.Kubelet.Running() {
		p.Drift.Kubelet = p.kubeletDrift(live.Kubelet)
		endpoint, _ := p.in.Wiring.Kubelet.Lookup("containerRuntimeEndpoint")
		usesRuntime := endpoint.Value == "" || strings.Contains(string(endpoint.Value), "containerd")
		p.Drift.RuntimeDown = usesRuntime && live.Runtime.Loaded() && !live.Runtime.Running()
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

func (p *planner) kubeletReason(live *host.Live) string {
	switch {
	case p.in.Wiring.Kubelet.Awaits != "" || p.Drift.RuntimeDown:
		return "" // it could not start again; prestart follows a join, and the next apply the runtime's return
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
	if why == "" {
		return
	}
	hazard, unsafe := p.hazardOf(service)
	switch {
	case !unsafe || p.in.NoRestart:
		p.act(Restart, service.Name, why)
		if service.Name == p.in.Wiring.RuntimeUnit {
			p.warnOfFragilePods(service)
		}
	case p.in.Scope == Nothing:
		hazard.Severity, hazard.Fix = diag.Warning, "It is not restarted, and keeps nodeboot's settings until you restart it."
		p.Problems.Add(hazard)
	default:
		p.Problems.Add(hazard.Fixf("%s Or apply with --no-restart, and drain the node before the restart.", hazard.Fix))
	}
}

// hazardOf returns the harm of a restart that no undo could mend.
func (p *planner) hazardOf(service host.Service) (diag.Problem, bool) {
	w := p.in.Wiring
	isRuntime, isKubelet := service.Name == w.RuntimeUnit, service.Name == w.KubeletUnit && service.Running()
	wouldNotStart := func(cause diag.Problem) diag.Problem {
		return diag.Newf(diag.Failure, "would-not-start", cause.Place, "the kubelet runs, but would not start again: %s", cause.Message).Fixf("%s", cause.Fix)
	}
	switch {
	case isRuntime && service.KillMode != "process" && service.KillMode != "none":
		place := diag.In(service.Name)
		if modes := p.in.Facts.Runtime.Unit.All("KillMode"); len(modes) > 0 {
			place = modes[len(modes)-1].Place
		}
		return diag.Newf(diag.Failure, "kill-mode", place, "%s has KillMode=%s, so restarting it would kill the containers' shims", service.Name, service.KillMode).
			Fixf("Set KillMode=process in a drop-in, and run systemctl daemon-reload."), true
	case isRuntime && p.in.Facts.Live.Docker:
		return diag.Newf(diag.Failure, "restarts-docker", diag.In("docker.service"), "restarting %s would restart Docker, which stops Docker's containers", service.Name).
			Fixf("Have docker.service want it instead of requiring it."), true
	case isKubelet && w.Obstacle != nil && w.Obstacle.ID == host.Unreadable:
		return wouldNotStart(*w.Obstacle), true
	case isKubelet && len(p.in.BadFlags) > 0:
		return wouldNotStart(p.in.BadFlags[0]), true
	}
	return diag.Problem{}, false
}

// warnOfFragilePods names pods that any restart of containerd is likely to cost, whoever makes it.
func (p *planner) warnOfFragilePods(runtime host.Service) {
	for _, c := range p.in.Facts.Live.Containers {
		if c.OwnShim {
			p.Problems.Add(diag.Newf(diag.Warning, "fragile-pod", diag.Place{}, "%s has a shim apart from its pod's, so the kubelet may recreate that pod once %s has restarted", c, runtime.Name).
				Fixf("To choose the moment, recreate the pod first, or apply with --no-restart."))
		}
	}
}

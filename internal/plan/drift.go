package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/nodeboot/nodeboot/internal/host"
	"github.com/nodeboot/nodeboot/internal/layout"
	"github.com/nodeboot/nodeboot/internal/rlimit"
	"github.com/nodeboot/nodeboot/internal/state"
)

// runtimeDrift says why the running containerd would not give new containers the planned limits.
func (p *planner) runtimeDrift(runtime host.Service) string {
	dropIn, spec := host.UnitDropIn(runtime.Name), p.in.Facts.Runtime.Spec
	if slices.Contains(p.Held, dropIn) {
		return ""
	}
	for _, r := range rlimit.Resources() {
		if _, pinned := p.in.Facts.Runtime.Pins[r]; pinned && p.Drift.StaleSpec {
			continue
		}
		now, known := p.Drift.Limits[r]
		want, managed := p.Goal.Limits[r]
		if managed && known && !Satisfies(r, now, want) {
			return fmt.Sprintf("new containers get %s %s, not %s", r, now, want)
		}
		written, wasManaged := p.writtenLimit(r)
		if managed && wasManaged && written != want {
			return fmt.Sprintf("%s changes from %s to %s", r, written, want)
		}
		if baseline, _, _ := p.in.Facts.Runtime.Unit.Limit(r); wasManaged && !managed && baseline != written {
			return fmt.Sprintf("%s goes back to the host's own limit", r)
		}
	}
	if p.Touches(spec) {
		return "its base runtime spec changes"
	}
	if why := p.regenerated(runtime, func(h state.Handover) bool { return len(h.Pins) > 0 }); why != "" && !p.Drift.StaleSpec {
		return why
	}
	files := []string{dropIn}
	if _, edited := p.in.State.Specs[spec]; edited {
		files = append(files, spec)
	}
	return p.predates(runtime, files...)
}

// kubeletDrift says why the running kubelet does not have the planned settings.
func (p *planner) kubeletDrift(kubelet host.Service) string {
	w := p.in.Wiring
	if w.Carrier == layout.NodeConfig {
		if p.Drift.StaleKubelet {
			return ""
		}
		return cmp.Or(p.regenerated(kubelet, func(h state.Handover) bool { return len(h.Fields)+len(h.Args) > 0 }), p.predates(kubelet))
	}
	if p.Touches(w.SettingsFile, w.ArgsFile) {
		return "its settings change"
	}
	if w.Carrier == layout.Environment || p.in.Scope == Nothing {
		if kubelet.Added != p.Goal.AddedArgs() {
			return "it was started without the planned arguments"
		}
		for _, arg := range p.Goal.Args {
			if !slices.Contains(kubelet.Argv, arg.String()) {
				return "its command line lacks --" + arg.Name
			}
		}
	}
	return p.predates(kubelet, w.SettingsFile, w.ArgsFile)
}

// predates says whether a run is older than a change to its files, which the run itself cannot show.
func (p *planner) predates(service host.Service, files ...string) string {
	if run, ok := p.in.State.Runs[service.Name]; ok && run.Started.Equal(service.Started) {
		if run.Owed {
			return "it has not been restarted since its files changed"
		}
		return ""
	}
	for _, path := range files {
		// A time in the future comes from another machine's clock, and no restart would get past it.
		if modified := p.in.Facts.Files[path].Modified; modified.After(service.Started) && !modified.After(p.in.Facts.Live.Now) {
			return "it was started before " + path + " was written"
		}
	}
	return ""
}

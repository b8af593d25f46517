package plan

import (
	"maps"
	"slices"
	"time"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/nodeboot/nodeboot/internal/diag"
	"github.com/nodeboot/nodeboot/internal/host"
	"github.com/nodeboot/nodeboot/internal/kubelet"
	"github.com/nodeboot/nodeboot/internal/layout"
	"github.com/nodeboot/nodeboot/internal/state"
)

// unmerged is what comes of taking nodeboot's own values back out of a generator's files.
type unmerged struct {
	found  kubelet.Setup       // the kubelet's files as they are
	copied state.Handover      // what they and the spec hold of nodeboot's
	pins   []specs.POSIXRlimit // the spec's, without that
}

// unmerge makes a baseline of generated files, which do not say where a value came from.
// A handover is in them only if all of it is: the same value or two in user-data do not pass for it.
func (p *planner) unmerge() {
	g, k, u := p.in.Wiring.Generator, &p.in.Wiring.Kubelet, &p.unmerged
	if g == nil {
		return
	}
	if runtime := &p.in.Facts.Runtime; g.Written.IsZero() && runtime.Spec != g.Spec {
		runtime.Spec, runtime.Pins = g.Spec, nil // containerd's configuration is yet to be generated too
	}
	u.found, u.pins = k.Setup, g.Pins
	if p.in.Wiring.Carrier != layout.NodeConfig {
		return
	}
	for _, h := range p.in.State.Handovers {
		if p.kubeletHas(h) && len(h.Fields)+len(h.Args) >= len(u.copied.Fields)+len(u.copied.Args) {
			u.copied.Fields, u.copied.Args = h.Fields, h.Args
		}
		if len(h.Pins) > 0 && slices.Equal(h.Pins, g.Pins) {
			u.copied.Pins, u.copied.WasPins, u.pins = h.Pins, h.WasPins, h.WasPins
		}
	}

	k.Args, k.DropIns = slices.Clone(k.Args), slices.Clone(k.DropIns)
	for text := range u.copied.Args {
		for i, arg := range slices.Backward(k.Args) {
			if arg.String() == text {
				k.Args = slices.Delete(k.Args, i, i+1)
				break
			}
		}
	}
	var entries []kubelet.Entry
	for _, e := range k.DropIns[g.DropIn].Entries {
		if original, ours := u.copied.Fields[e.Key]; ours {
			e.Value = kubelet.Value(original.Was)
		}
		if e.Value != "" {
			entries = append(entries, e)
		}
	}
	k.DropIns[g.DropIn].Entries = entries
}

// kubeletHas reports whether the kubelet's generated files hold all of a handover. A merge may lose what is empty.
func (p *planner) kubeletHas(h state.Handover) bool {
	found := p.unmerged.found
	for key, field := range h.Fields {
		got := string(valueOf(found.DropIns[p.in.Wiring.Generator.DropIn].Entries, key))
		if got != field.Wrote && (got != "" || field.Wrote != "[]" && field.Wrote != "{}") {
			return false
		}
	}
	for text, n := range h.Args {
		if uses(found.Args, text) < n {
			return false
		}
	}
	return true
}

func uses(args []kubelet.Arg, text string) (n int) {
	for _, arg := range args {
		if arg.String() == text {
			n++
		}
	}
	return n
}

// noteHandover records what is handed over and what it hides, and works out whether the generator is behind.
func (p *planner) noteHandover(fields []kubelet.Entry, pins []specs.POSIXRlimit) {
	g, baseline, copied := p.in.Wiring.Generator, p.in.Wiring.Kubelet, p.unmerged.copied
	next := state.Handover{Fields: map[string]state.Original{}, Args: map[string]int{}, Pins: pins}
	written, _ := kubelet.ParseFile("", kubelet.Render(fields)) // values as they will be read back
	for _, e := range written.Entries {
		next.Fields[e.Key] = state.Original{Was: string(valueOf(baseline.DropIns[g.DropIn].Entries, e.Key)), Wrote: string(e.Value)}
	}
	for _, arg := range p.Goal.Args {
		next.Args[arg.String()] = uses(baseline.Args, arg.String()) + 1
	}
	if len(pins) > 0 {
		next.WasPins = p.unmerged.pins
	} else {
		pins = p.unmerged.pins
	}

	p.Drift.StaleSpec = !slices.Equal(pins, g.Pins)
	p.Drift.StaleKubelet = !p.kubeletHas(next) || !maps.Equal(copied.Args, next.Args)
	for key, field := range copied.Fields {
		if _, kept := next.Fields[key]; !kept && field.Was != field.Wrote {
			p.Drift.StaleKubelet = true
		}
	}
	if p.in.Scope == KubeletStart {
		return
	}
	p.State.Handovers = slices.CompactFunc([]state.Handover{{}, copied, next}, state.Handover.Equal)[1:]
	if p.kubeletRuns() && (p.Drift.StaleKubelet || p.Drift.StaleSpec) {
		p.Problems.Add(p.nextBoot())
	}
}

func (p *planner) kubeletRuns() bool {
	return p.in.Facts.Live != nil && p.in.Facts.Live.Kubelet.Running()
}

// nextBoot stands in for a restart of the generator. That would call the cloud's APIs and set up
// the local disks again, and no undo of nodeboot's could take back what it had written.
func (p *planner) nextBoot() diag.Problem {
	g := p.in.Wiring.Generator
	fix := "Reboot or replace the node. To do without, run \"systemctl restart " + g.Unit + "\", and then "
	if p.in.Scope == Nothing {
		fix += "restart containerd and the kubelet."
	} else {
		fix += "\"nodeboot apply\", which restarts what needs it."
	}
	return diag.Newf(diag.Warning, "next-boot", diag.In(p.in.Wiring.SettingsFile),
		"this change is not in effect until %s runs again, and nodeboot does not run it on a live node", g.Name).Fixf("%s", fix)
}

// delayInUse is what a kubelet needs that starts, or may start again, on files that the generator has yet to renew.
func (p *planner) delayInUse() time.Duration {
	if !p.Drift.StaleKubelet || p.in.Scope != KubeletStart && !p.kubeletRuns() {
		return 0
	}
	found := p.unmerged.found
	found.DropIns = found.DropIns[:p.in.Wiring.Generator.DropIn+1]
	return periodsOf(found).Need()
}

// regenerated says whether the generator has renewed its files, with a handover in or out, behind a service's back.
func (p *planner) regenerated(service host.Service, concerns func(state.Handover) bool) string {
	g := p.in.Wiring.Generator
	if g != nil && slices.ContainsFunc(p.in.State.Handovers, concerns) && g.Written.After(service.Started) && !g.Written.After(p.in.Facts.Live.Now) {
		return "it was started before " + g.Name + " wrote its files"
	}
	return ""
}

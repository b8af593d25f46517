package plan

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/nodeboot/nodeboot/internal/config"
	"github.com/nodeboot/nodeboot/internal/diag"
	"github.com/nodeboot/nodeboot/internal/host"
	"github.com/nodeboot/nodeboot/internal/kubelet"
	"github.com/nodeboot/nodeboot/internal/layout"
	"github.com/nodeboot/nodeboot/internal/rlimit"
)

// carryByNodeConfig hands fields, flags and pinned limits to the generator in one file.
func (p *planner) carryByNodeConfig(delivery kubelet.Delivery) {
	w := p.in.Wiring
	p.Goal.Args = slices.DeleteFunc(delivery.Args, p.refuseUnquoted)
	p.refuseLaterArgs(p.Goal.Args)
	pins := p.pinsToHandOver()
	p.noteHandover(delivery.Fields, pins)
	if p.in.Scope == KubeletStart { // the generator has run for this boot
		p.hold(w.SettingsFile)
	} else if spec := nodeConfigSpec(delivery.Fields, p.Goal.Args, pins); spec != "" {
		p.own(w.SettingsFile, privateMode, "apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\nspec:\n"+spec)
	}
}

func nodeConfigSpec(fields []kubelet.Entry, args []kubelet.Arg, pins []specs.POSIXRlimit) string {
	var b strings.Builder
	if len(pins) > 0 {
		b.WriteString("  containerd:\n    baseRuntimeSpec:\n      process:\n        rlimits:\n")
	}
	for _, pin := range pins {
		fmt.Fprintf(&b, "          - type: %q\n            soft: %d\n            hard: %d\n", pin.Type, pin.Soft, pin.Hard)
	}
	if len(fields)+len(args) > 0 {
		b.WriteString("  kubelet:\n")
	}
	if len(fields) > 0 {
		b.WriteString("    config:\n")
		for line := range strings.Lines(string(kubelet.Render(fields))) {
			b.WriteString("      " + line)
		}
	}
	if len(args) > 0 {
		b.WriteString("    flags:\n")
	}
	for _, arg := range args {
		b.WriteString("      - " + strconv.Quote(arg.String()) + "\n")
	}
	return b.String()
}

// refuseUnquoted guards the generator's environment file, where flags are joined with spaces and nothing is escaped.
func (p *planner) refuseUnquoted(arg kubelet.Arg) bool {
	unsafe := strings.ContainsAny(arg.Value, " \t\r\n\"'\\")
	if unsafe {
		p.Problems.Add(diag.Newf(diag.Failure, "not-a-flag-value", arg.Place, "--%s has a space, a quote or a backslash, which %s cannot pass on", arg.Name, p.in.Wiring.Generator.Name).
			Fixf("Take those out of the value, or set its field under kubelet.config."))
	}
	return unsafe
}

// defaultMustWait reports whether default periods would outrank user-data that is yet to be seen.
func (p *planner) defaultMustWait() bool {
	w := p.in.Wiring
	return w.Carrier == layout.NodeConfig && w.Generator.Written.IsZero()
}

// specIsGenerated reports whether the base runtime spec in use is one that an edit would not last in.
func (p *planner) specIsGenerated() bool {
	g := p.in.Wiring.Generator
	return g != nil && g.Spec == p.in.Facts.Runtime.Spec
}

// basePins is what the generated spec would pin without nodeboot.
func (p *planner) basePins() []specs.POSIXRlimit {
	if repinned := p.in.Wiring.Generator.Repinned; repinned.Pins != nil {
		return repinned.Pins
	}
	return p.unmerged.pins
}

func (p *planner) generatedPin(r rlimit.Resource) (host.Pin, bool) {
	for _, pin := range p.basePins() {
		if pin.Type == r.OCIType() {
			return host.Pin{Limit: rlimit.Limit{Soft: rlimit.Amount(pin.Soft), Hard: rlimit.Amount(pin.Hard)}, Line: p.in.Facts.Runtime.Pins[r].Line}, true
		}
	}
	return host.Pin{}, false
}

// handsOver reports whether a limit goes to the generator, and so needs no line in the runtime's unit.
// The generator takes numbers through a float64, which makes of infinity a number that containerd cannot read.
// So such a limit loses its pin instead, and is inherited.
func (p *planner) handsOver(r rlimit.Resource, limit rlimit.Limit) bool {
	const exactInFloat = 1 << 53
	_, pinned := p.baselinePin(r)
	return p.specIsGenerated() && pinned && (r == rlimit.NoFile || limit.Hard <= exactInFloat)
}

// cannotRepin refuses a limit that the generated spec pins otherwise, whatever nodeboot writes.
func (p *planner) cannotRepin(r rlimit.Resource, want rlimit.Limit, s config.Setting) bool {
	pin, pinned := p.baselinePin(r)
	if !p.specIsGenerated() || !pinned || Satisfies(r, pin.Limit, want) {
		return false
	}
	switch g := p.in.Wiring.Generator; {
	case p.in.Wiring.Carrier != layout.NodeConfig:
		p.Problems.Add(diag.Newf(diag.Failure, "pinned", s.Origin, "%s: %s pins %s in %s at each boot, and takes no file from nodeboot on this image", s.Key, g.Name, pin.Limit, g.Spec).
			Fixf("Set spec.containerd.baseRuntimeSpec in the NodeConfig of the user-data, or move to a newer image."))
	case g.Repinned.Outranks:
		p.outranked(s, g.Repinned.Place, pin.String())
	default:
		return false
	}
	return true
}

// pinsToHandOver returns the whole list, since it replaces the host's, or nil if no managed limit is pinned.
func (p *planner) pinsToHandOver() []specs.POSIXRlimit {
	if last := p.in.State.Handovers; len(last) > 0 && slices.Contains(p.Held, host.UnitDropIn(p.in.Wiring.RuntimeUnit)) {
		return last[len(last)-1].Pins // the limits stay as they are
	}
	var (
		pins    []specs.POSIXRlimit
		managed bool
	)
	for _, pin := range p.basePins() {
		r := rlimit.FromOCIType(pin.Type)
		if limit, ok := p.Goal.Limits[r]; ok && p.specIsGenerated() {
			if managed = true; !p.handsOver(r, limit) {
				continue
			}
			limit = p.pinnable(r, limit)
			pin.Soft, pin.Hard = uint64(limit.Soft), uint64(limit.Hard)
		}
		pins = append(pins, pin)
	}
	if !managed {
		return nil
	}
	return pins
}

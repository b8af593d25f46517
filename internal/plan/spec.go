package plan

import (
	"fmt"
	"maps"
	"slices"

	"github.com/nodeboot/nodeboot/internal/diag"
	"github.com/nodeboot/nodeboot/internal/host"
	"github.com/nodeboot/nodeboot/internal/rlimit"
	"github.com/nodeboot/nodeboot/internal/state"
)

// specs plans the entries of base runtime specs. The file is someone else's and takes no drop-in,
// so only the entries that pin a managed limit are replaced, and every other byte stays.
func (p *planner) specs() {
	inUse := p.in.Facts.Runtime.Spec
	if p.in.Facts.RuntimeErr != nil && p.in.Scope != Nothing {
		return
	}
	p.State.Specs = map[string]map[rlimit.Resource]state.Original{}
	for _, path := range slices.Sorted(maps.Keys(p.in.State.Specs)) {
		if path != inUse {
			p.spec(path, nil)
		}
	}
	if inUse != "" && !p.specIsGenerated() {
		p.spec(inUse, p.Goal.Limits)
	}
}

func (p *planner) spec(path string, want rlimit.Set) {
	file, exists := p.in.Facts.Files[path]
	pins, err := host.ParsePins(file.Content)
	if err != nil && exists && path == p.in.Facts.Runtime.Spec {
		p.Problems.Add(diag.Newf(diag.Failure, host.Unreadable, diag.In(path), "cannot read containerd's base runtime spec: %v", err).
			Fixf("Mend the file; containerd would not start pods with it."))
		p.hold(path)
	}
	if originals := p.in.State.Specs[path]; slices.Contains(p.Held, path) && originals != nil {
		p.State.Specs[path] = originals
	}
	if err != nil || slices.Contains(p.Held, path) {
		return
	}

	content, originals := slices.Clone(file.Content), map[rlimit.Resource]state.Original{}
	// From the end, so that the earlier offsets hold.
	for _, r := range slices.SortedFunc(maps.Keys(pins), func(a, b rlimit.Resource) int { return pins[b].Start - pins[a].Start }) {
		pin := pins[r]
		baseline := unedited(pin, p.in.State.Specs[path][r])
		text := baseline.Text
		if limit, ok := want[r]; ok && !Satisfies(r, baseline.Limit, limit) {
			limit = p.pinnable(r, limit)
			text = fmt.Sprintf(`{"type": %q, "hard": %d, "soft": %d}`, r.OCIType(), limit.Hard, limit.Soft)
			originals[r] = state.Original{Was: baseline.Text, Wrote: text}
			if pin.Limit == limit {
				continue
			}
		}
		content = slices.Replace(content, pin.Start, pin.End, []byte(text)...)
	}
	if len(originals) > 0 {
		p.State.Specs[path] = originals
	}
	p.Resources = append(p.Resources, Resource{Kind: Keys, Path: path, Content: content, Mode: file.Mode.Perm()})
}

// pinnable gives an infinite nofile a number. Unlike systemd, runc fails on infinity.
func (p *planner) pinnable(r rlimit.Resource, limit rlimit.Limit) rlimit.Limit {
	if r == rlimit.NoFile && limit.Hard == rlimit.Infinity {
		return limit.Clamp(max(p.in.Facts.Sysctls.NrOpen(), largestNumber(limit)))
	}
	return limit
}

// unedited returns the entry as it was before nodeboot, if it still holds nodeboot's value.
func unedited(pin host.Pin, original state.Original) host.Pin {
	if _, wrote, err := host.ParsePin(original.Wrote); err == nil && wrote == pin.Limit {
		_, pin.Limit, _ = host.ParsePin(original.Was)
		pin.Text = original.Was
	}
	return pin
}

func (p *planner) baselinePin(r rlimit.Resource) (host.Pin, bool) {
	if p.specIsGenerated() {
		return p.generatedPin(r)
	}
	pin, ok := p.in.Facts.Runtime.Pins[r]
	return unedited(pin, p.in.State.Specs[p.in.Facts.Runtime.Spec][r]), ok
}

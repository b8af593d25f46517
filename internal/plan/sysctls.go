package plan

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/nodeboot/nodeboot/internal/config"
	"github.com/nodeboot/nodeboot/internal/diag"
	"github.com/nodeboot/nodeboot/internal/host"
	"github.com/nodeboot/nodeboot/internal/rlimit"
	"github.com/nodeboot/nodeboot/internal/state"
	"github.com/nodeboot/nodeboot/internal/sysctl"
)

// SysctlsOf lists the kernel parameters whose live values a plan may need.
func SysctlsOf(settings config.Settings, st state.State) []sysctl.Name {
	names := append(slices.Collect(maps.Keys(st.Sysctls)), sysctl.NrOpen)
	for _, s := range slices.Concat(settings.Under(config.SysctlPrefix), settings.KernelDefaults()) {
		names = append(names, s.SysctlName())
	}
	return names
}

// sysctls plans the ones that were asked for, and the ones that other settings need.
func (p *planner) sysctls() {
	wanted := map[sysctl.Name]config.Setting{}
	for _, s := range slices.Concat(p.nrOpen(), p.in.Settings.KernelDefaults(), p.in.Settings.Under(config.SysctlPrefix)) {
		wanted[s.SysctlName()] = s
	}
	p.Goal.Sysctls = map[sysctl.Name]string{}
	var body strings.Builder
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		s, value := wanted[name], wanted[name].Value.String()
		if theirs, ok := p.in.Facts.Sysctls.Baseline[name]; ok {
			if theirs.Outranks && theirs.Value != value {
				p.outranked(s, theirs.Place, theirs.Value)
			}
			s = s.Over(config.Setting{Value: config.Text(theirs.Value), Origin: theirs.Place})
		}
		// The file keeps a missing one all the same, since udev applies it when its module or interface arrives.
		if _, known := p.in.Facts.Sysctls.Kernel[name]; p.in.Facts.Live != nil && !known {
			p.Problems.Add(diag.Newf(diag.Failure, "unknown-sysctl", s.Origin, "%s: this kernel has no readable %s", s.Key, name.Path()).
				Fixf("Check the spelling, or load the module that provides it through /etc/modules-load.d."))
		}
		p.Settings = append(p.Settings, s)
		p.Goal.Sysctls[name] = value
		body.WriteString(string(name) + " = " + value + "\n")
	}
	if len(wanted) > 0 {
		p.own(host.SysctlDropIn, publicMode, body.String())
	}
}

// nrOpen raises the kernel's ceiling for a limit above it. Once nodeboot's file has raised it,
// the live value no longer shows the need, so the file counts too.
func (p *planner) nrOpen() config.Settings {
	need := largestNumber(p.Goal.Limits[rlimit.NoFile])
	ours, written := p.in.Facts.Sysctls.Ours[sysctl.NrOpen]
	theirs, _ := strconv.ParseUint(p.in.Facts.Sysctls.Baseline[sysctl.NrOpen].Value, 10, 64)
	hostRaises := need <= rlimit.Amount(theirs)
	raised := written && !hostRaises && (need > rlimit.DefaultNrOpen || ours.Value == need.String())
	if hostRaises && p.in.Facts.Live == nil || need <= p.in.Facts.Sysctls.NrOpen() && !raised {
		return nil
	}
	origin := byDefault
	if _, limit, ok := config.Get[config.Limit](p.in.Settings, config.LimitKey(rlimit.NoFile)); ok {
		origin = limit.Origin
	}
	return config.Settings{{Key: config.SysctlPrefix + string(sysctl.NrOpen), Value: config.Text(need.String()), Origin: origin}}
}

// largestNumber returns the higher finite side of a limit, or 0.
func largestNumber(l rlimit.Limit) rlimit.Amount {
	switch {
	case l.Hard != rlimit.Infinity:
		return l.Hard
	case l.Soft != rlimit.Infinity:
		return l.Soft
	}
	return 0
}

// diffSysctls sets live values, and gives back the ones that are no longer wanted if they are still nodeboot's.
func (p *planner) diffSysctls() {
	if p.in.Facts.Live == nil || p.in.Scope == KubeletStart || slices.Contains(p.Held, host.SysctlDropIn) {
		return
	}
	kernel := p.in.Facts.Sysctls.Kernel
	p.State.Sysctls = map[sysctl.Name]state.Original{}
	for _, name := range slices.Sorted(maps.Keys(kernel)) {
		value, wanted := p.Goal.Sysctls[name]
		original, changed := p.in.State.Sysctls[name]
		switch {
		case wanted && changed:
			p.State.Sysctls[name] = state.Original{Was: original.Was, Wrote: value}
		case wanted && value != kernel[name]:
			p.State.Sysctls[name] = state.Original{Was: kernel[name], Wrote: value}
		case changed && kernel[name] == original.Wrote:
			value = original.Was
		default:
			continue
		}
		if value != kernel[name] {
			resource := Resource{Kind: Sysctl, Path: name.Path(), Sysctl: name, Content: []byte(value)}
			p.Changes = append(p.Changes, Change{Resource: resource, Op: Update, Before: []byte(kernel[name])})
		}
	}
}

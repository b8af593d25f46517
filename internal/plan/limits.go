package plan

import (
	"fmt"
	"strings"

	"github.com/nodeboot/nodeboot/internal/config"
	"github.com/nodeboot/nodeboot/internal/diag"
	"github.com/nodeboot/nodeboot/internal/host"
	"github.com/nodeboot/nodeboot/internal/rlimit"
	"github.com/nodeboot/nodeboot/internal/unitfile"
)

// limits plans what containers inherit from the runtime.
func (p *planner) limits() {
	unit := p.in.Wiring.RuntimeUnit
	if err := p.in.Facts.RuntimeErr; err != nil {
		p.Problems.Add(diag.Newf(diag.Failure, host.Unreadable, diag.In(unit), "cannot read the runtime's configuration: %v", err).
			Fixf("Mend that file; the runtime would not start again with it."))
		p.hold(host.UnitDropIn(unit))
		return
	}
	p.Goal.Limits = rlimit.Set{}
	for _, r := range rlimit.Resources() {
		asked, s, ok := config.Get[config.Limit](p.in.Settings, config.LimitKey(r))
		if !ok && r == rlimit.NoFile {
			asked, s, ok = p.defaultNoFile()
		}
		baseline, hasBaseline := p.baselineLimit(r)
		if !ok || asked.Unmanaged || p.cannotRepin(r, asked.Limit, s) {
			if hasBaseline {
				p.Settings = append(p.Settings, baseline)
			}
			continue
		}
		if theirs, option, ok := p.in.Facts.Runtime.Unit.Limit(r); ok && option.Outranks && theirs != asked.Limit {
			p.outranked(s, option.Place, option.Name+"="+option.Value)
		}
		if hasBaseline {
			s = s.Over(baseline)
		}
		if got := Received(p.in.Facts, r, asked.Limit); got != asked.Limit {
			p.Problems.Add(diag.Newf(diag.Warning, "soft-limit-raised", s.Origin, "%s: containers will get %s and not %s, because %s", s.Key, got, asked.Limit, RaisedSoftCause).
				Fixf("Use a newer build of containerd and runc, or pin the limit in a base runtime spec."))
		}
		p.Settings = append(p.Settings, s)
		p.Goal.Limits[r] = asked.Limit
		if !p.handsOver(r, asked.Limit) {
			p.unitLines[unit] = append(p.unitLines[unit], unitfile.LimitLine(r, asked.Limit))
		}
	}
	p.refuseTightening()
}

// baselineLimit is what containers would get without nodeboot, if any file says so.
func (p *planner) baselineLimit(r rlimit.Resource) (config.Setting, bool) {
	if pin, ok := p.baselinePin(r); ok {
		place := diag.Place{Source: p.in.Facts.Runtime.Spec, Line: pin.Line}
		return config.Setting{Key: config.LimitKey(r), Value: config.Limit{Limit: pin.Limit}, Origin: place}, true
	}
	limit, option, ok := p.in.Facts.Runtime.Unit.Limit(r)
	return config.Setting{Key: config.LimitKey(r), Value: config.Limit{Limit: limit}, Origin: option.Place}, ok
}

// defaultNoFile fills a gap, and keeps what a package gives. It never overrides a number that someone chose.
func (p *planner) defaultNoFile() (config.Limit, config.Setting, bool) {
	limit, option, found := p.in.Facts.Runtime.Unit.Limit(rlimit.NoFile)
	isNumber := found && limit.Soft != rlimit.Infinity
	_, pinned := p.baselinePin(rlimit.NoFile)
	switch {
	case pinned || isNumber && option.Admin:
		return config.Limit{}, config.Setting{}, false
	case isNumber:
		p.State.PackagedNoFile = &limit
	case p.State.PackagedNoFile != nil:
		limit = *p.State.PackagedNoFile
	default:
		limit = rlimit.High()
	}
	value := config.Limit{Limit: limit}
	return value, config.Setting{Key: config.LimitKey(rlimit.NoFile), Value: value, Origin: byDefault}, true
}

// nextNoFile is what new containers will get, whoever sets it.
func (p *planner) nextNoFile() rlimit.Limit {
	if limit, ok := p.Goal.Limits[rlimit.NoFile]; ok {
		return limit
	}
	if baseline, ok := p.baselineLimit(rlimit.NoFile); ok {
		return baseline.Value.(config.Limit).Limit
	}
	return rlimit.Systemd()
}

// refuseTightening protects pods that would not start again under a lower limit. Running ones keep theirs.
func (p *planner) refuseTightening() {
	live := p.in.Facts.Live
	if live == nil || !live.Runtime.Running() {
		return
	}
	now, next := p.limitsNow()[rlimit.NoFile], p.nextNoFile()
	if next.Soft >= now.Soft && next.Hard >= now.Hard {
		return
	}
	var over []string
	for _, c := range live.Containers {
		if fit := c.Under(next); rlimit.Amount(fit.Process.Open) > fit.Limit {
			over = append(over, fmt.Sprintf("%s has %d files open and would get %s", c, fit.Process.Open, fit.Limit))
		}
	}
	if live.ContainersErr != nil {
		over = append(over, fmt.Sprintf("their use is unknown: %v", live.ContainersErr))
	}
	if len(over) == 0 {
		return
	}
	_, s, _ := config.Get[config.Limit](p.in.Settings, config.LimitKey(rlimit.NoFile))
	problem := diag.Newf(diag.Failure, "limit-in-use", s.Origin, "nofile %s may be too low for running containers, once they are recreated: %s", next, strings.Join(over, "; ")).
		Fixf("Run \"nodeboot limits --check-nofile %s\" to see how each pod can keep its limit, or lower it anyway with --force.", next)
	if p.in.Force {
		problem.Severity, problem.Fix = diag.Warning, "Give those pods a limit of their own before they restart."
	} else {
		p.hold(host.UnitDropIn(p.in.Wiring.RuntimeUnit), p.in.Facts.Runtime.Spec)
	}
	p.Problems.Add(problem)
}

// limitsNow is what a new container gets before the plan is carried out.
func (p *planner) limitsNow() rlimit.Set {
	now := rlimit.Set{}
	for _, r := range rlimit.Resources() {
		if pin, ok := p.in.Facts.Runtime.Pins[r]; ok {
			now[r] = pin.Limit
		} else if limit, ok := p.inherited(r); ok {
			now[r] = limit
		}
	}
	return now
}

// inherited is the limit that the runtime passes on: as it was started, or else as its files have it.
func (p *planner) inherited(r rlimit.Resource) (rlimit.Limit, bool) {
	live := p.in.Facts.Live
	if live == nil || !live.Runtime.Running() {
		if limit, ok := p.writtenLimit(r); ok {
			return limit, true
		}
		limit, _, ok := p.in.Facts.Runtime.Unit.Limit(r)
		return limit, ok
	}
	process, ok := live.Runtime.ProcessLimits[r]
	if !ok || r != rlimit.NoFile {
		return process, ok
	}
	// Go raises its own soft limit and restores it for its children, so the daemon's own says nothing.
	loaded := live.Runtime.Limits[r]
	if live.Runtime.HidesSoft {
		loaded.Soft = p.nextNoFile().Soft
	}
	// A kubelet sets its own process's limit to maxOpenFiles, and in k3s that process is the unit's.
	if live.Runtime.Name == live.Kubelet.Name {
		return loaded.Clamp(p.in.Facts.Sysctls.NrOpen()), true
	}
	return rlimit.Limit{Soft: min(loaded.Soft, process.Hard), Hard: process.Hard}, true
}

// writtenLimit is the limit in nodeboot's present drop-in.
func (p *planner) writtenLimit(r rlimit.Resource) (rlimit.Limit, bool) {
	_, rest, _ := strings.Cut(string(p.in.Facts.Files[host.UnitDropIn(p.in.Wiring.RuntimeUnit)].Content), "\n"+r.Directive()+"=")
	value, _, _ := strings.Cut(rest, "\n")
	return unitfile.ParseLimit(r, value)
}

// RaisedSoftCause explains a limit that Received changes.
const RaisedSoftCause = "this containerd was built with a Go that raises the soft limit of its children"

// Received returns what containers really get from a runtime that is given this limit.
func Received(facts host.Facts, r rlimit.Resource, limit rlimit.Limit) rlimit.Limit {
	if _, pinned := facts.Runtime.Pins[r]; r == rlimit.NoFile && !pinned && facts.Live != nil && facts.Live.RaisesSoft {
		limit.Soft = limit.Hard
	}
	return limit
}

// Satisfies reports whether got is what want comes to. The kernel has no infinite nofile:
// systemd passes on its own ceiling instead, which is at least the kernel's default.
func Satisfies(r rlimit.Resource, got, want rlimit.Limit) bool {
	if r == rlimit.NoFile && want.Hard == rlimit.Infinity && got.Hard >= rlimit.DefaultNrOpen {
		return got == want.Clamp(got.Hard)
	}
	return got == want
}

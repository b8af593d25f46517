package agent

import (
	"context"
	"errors"
	"os"
	"slices"

	"github.com/nodeboot/nodeboot/internal/diag"
	"github.com/nodeboot/nodeboot/internal/host"
	"github.com/nodeboot/nodeboot/internal/layout"
	"github.com/nodeboot/nodeboot/internal/resource"
	"github.com/nodeboot/nodeboot/internal/rootfs"
)

// Prestart plans what the kubelet that is about to start will read, and writes its arguments.
// Whoever holds the lock may be waiting for that very start, so without the lock it writes only under /run.
func (a Agent) Prestart(ctx context.Context) (outcome Outcome) {
	var s *survey
	lock, err := a.Root.TryLock()
	if err == nil {
		recovery := a.recover(ctx)
		s, outcome = a.prestart(ctx, !recovery.Failed())
		outcome.Problems.Add(recovery...)
		_ = lock.Close()
	} else if s, outcome = a.prestart(ctx, false); !errors.Is(err, rootfs.ErrLocked) {
		outcome.Problems.Add(problemOf(err))
	}
	if s == nil {
		return outcome
	}
	// Other services come last: if one hangs, the kubelet has its own settings.
	for _, reload := range outcome.Plan.Reloads {
		if reload.Why != "" && (outcome.Kept || len(outcome.Plan.Changes) == 0) {
			if err := reload.Do(ctx); err != nil {
				outcome.Problems.Add(problemOf(err))
			}
		}
	}
	if s.onFailure() == stop {
		if failures := s.failures(outcome.Plan, outcome.Problems...); failures.Failed() {
			outcome.Problems.Add(holdBack(failures))
		}
	}
	if err == nil { // whoever else holds the lock is watching this start
		if err := s.startHealer(ctx, outcome.Plan); err != nil {
			outcome.Problems.Add(diag.Newf(diag.Warning, "not-watched", diag.Place{}, "cannot have this run of the kubelet watched: %v", err))
		}
	}
	return outcome
}

// prestart returns no survey if the kubelet is not nodeboot's to prepare.
func (a Agent) prestart(ctx context.Context, mayChange bool) (s *survey, outcome Outcome) {
	s = a.open(offline)
	if s.configureOrFallBack(ctx); !mayChange {
		s.readTrial()
	}
	// The hook has outlived its file, in a unit that is not yet reloaded, or was kept by revert for its edits.
	r := a.Root.Reader()
	if hooked := r.Exists(host.UnitDropIn(s.in.Wiring.KubeletUnit)) || r.Err() != nil || s.in.Wiring.Err != nil; !hooked && a.Bus != nil || s.in.State.Reverted {
		return nil, Outcome{}
	}
	if s.in.Scope = resource.KubeletStart; a.Bus != nil {
		s.in.Wiring = s.in.Wiring.InUnit(os.LookupEnv)
	}
	if mayChange && len(s.barred()) == 0 {
		s.program.Remember(a.Root)
		outcome = s.carryOutWhatItCan(ctx)
		outcome.Problems.Add(s.forgetChanged(outcome.Plan)...)
	} else {
		outcome = planned(s.plan())
	}
	outcome.Problems = slices.Concat(s.problems, outcome.Problems).Distinct()
	// The kubelet is pointed only at a file that holds what was planned for it.
	p := outcome.Plan
	settings := s.in.Wiring.SettingsFile
	if slices.Contains(p.Held, settings) || p.Touches(settings) && !outcome.Kept || len(p.Delivery.Fields) > 0 && !r.Exists(settings) {
		s.in.Wiring = s.in.Wiring.ViaCopy()
		p = s.plan()
	}
	if err := a.writeAtStart(p.Delivery.AtStart); err != nil {
		outcome.Problems.Add(problemOf(err))
	}
	return s, outcome
}

// writeAtStart writes the environment file last, since it refers to the others.
func (a Agent) writeAtStart(files []resource.File) error {
	for _, path := range []string{layout.EnvFile, layout.MergedCopy} {
		if !slices.ContainsFunc(files, func(f resource.File) bool { return f.Path == path }) {
			if err := a.Root.Remove(path); err != nil {
				return err
			}
		}
	}
	for _, f := range files {
		if err := a.Root.WriteFile(f.Path, f.Content, f.Mode); err != nil {
			return err
		}
	}
	return nil
}

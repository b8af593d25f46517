package agent

import (
	"context"
	"errors"
	"os"
	"slices"

	"github.com/nodeboot/nodeboot/internal/host"
	"github.com/nodeboot/nodeboot/internal/layout"
	"github.com/nodeboot/nodeboot/internal/plan"
	"github.com/nodeboot/nodeboot/internal/resource"
	"github.com/nodeboot/nodeboot/internal/rootfs"
)

// Prestart plans what the kubelet that is about to start will read, and writes its arguments.
// Whoever holds the lock may be waiting for that very start, so without the lock it writes only under /run.
func (a Agent) Prestart(ctx context.Context) (outcome Outcome) {
	lock, err := a.Root.TryLock()
	if err == nil {
		recovery := a.target().Recover(ctx)
		outcome = a.prestart(ctx, !recovery.Failed())
		outcome.Problems.Add(recovery...)
		_ = lock.Close()
	} else if outcome = a.prestart(ctx, false); !errors.Is(err, rootfs.ErrLocked) {
		outcome.Problems.Add(problemOf(err))
	}
	// Other services come last: if one hangs, the kubelet has its own settings.
	for _, reload := range outcome.Plan.Reloads {
		if reload.Why != "" && (outcome.Kept || len(outcome.Plan.Changes) == 0) {
			if err := reload.Do(ctx); err != nil {
				outcome.Problems.Add(problemOf(err))
			}
		}
	}
	return outcome
}

func (a Agent) prestart(ctx context.Context, mayChange bool) (outcome Outcome) {
	s := a.open(offline)
	s.configureOrFallBack(ctx)
	// The hook has outlived its file, in a unit that is not yet reloaded, or was kept by revert for its edits.
	r := a.Root.Reader()
	if hooked := r.Exists(host.UnitDropIn(s.in.Wiring.KubeletUnit)) || r.Err() != nil || s.in.Wiring.Err != nil; !hooked && a.Bus != nil || s.in.State.Reverted {
		return Outcome{}
	}
	if s.in.Scope = resource.KubeletStart; a.Bus != nil {
		s.in.Wiring = s.in.Wiring.InUnit(os.LookupEnv)
	}
	if mayChange && len(s.barred()) == 0 {
		s.program.Remember(a.Root)
		outcome = s.carryOutWhatItCan(ctx)
	} else {
		outcome = planned(plan.Make(s.in))
	}
	outcome.Problems = slices.Concat(s.problems, outcome.Problems).Distinct()
	// The kubelet is pointed only at a file that holds what was planned for it.
	p := outcome.Plan
	if settings := s.in.Wiring.SettingsFile; slices.Contains(p.Held, settings) || p.Touches(settings) && !outcome.Kept {
		s.in.Wiring = s.in.Wiring.ViaCopy()
		p = plan.Make(s.in)
	}
	if err := a.writeAtStart(p.Delivery.AtStart); err != nil {
		outcome.Problems.Add(problemOf(err))
	}
	return outcome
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

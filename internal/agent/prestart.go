package agent

import (
	"context"
	"errors"
	"os"
	"slices"

	"github.com/nodeboot/nodeboot/internal/apply"
	"github.com/nodeboot/nodeboot/internal/diag"
	"github.com/nodeboot/nodeboot/internal/host"
	"github.com/nodeboot/nodeboot/internal/layout"
	"github.com/nodeboot/nodeboot/internal/plan"
	"github.com/nodeboot/nodeboot/internal/rootfs"
	"github.com/nodeboot/nodeboot/internal/systemd"
)

// Prestart plans the kubelet's settings and logind's delay for the kubelet that is about to start, and writes its arguments.
// Whoever holds the lock may be waiting for that very start, so without the lock it writes only under /run.
func (a Agent) Prestart(ctx context.Context) Outcome {
	var outcome Outcome
	lock, err := a.Root.TryLock()
	switch {
	case err == nil:
		recovery := a.target().Recover(ctx)
		outcome = a.prestart(ctx, !recovery.Failed())
		outcome.Problems.Add(recovery...)
		_ = lock.Close()
	case errors.Is(err, rootfs.ErrLocked):
		outcome = a.prestart(ctx, false)
	default:
		return failed(nil, err)
	}
	// logind comes last: if it hangs, the kubelet has its other settings.
	p := outcome.Plan
	if changed := p.Touches(host.LogindDropIn); a.Bus != nil && (outcome.Kept || !changed) && (changed || p.ManagesDelay()) {
		outcome.Problems.Add(a.ensureDelay(ctx, p)...)
	}
	return outcome
}

func (a Agent) prestart(ctx context.Context, mayChange bool) Outcome {
	s, err := a.unattended(ctx)
	if err == nil {
		err = s.probeTree()
	}
	if err != nil {
		return failed(nil, err)
	}
	// The hook has outlived its file, in a unit that is not yet reloaded, or was kept by revert for its edits.
	if _, hooked := s.in.Facts.Files[host.UnitDropIn(s.in.Wiring.KubeletUnit)]; !hooked && a.Bus != nil || s.in.State.Reverted {
		return Outcome{}
	}
	s.in.Scope = plan.KubeletStart
	s.adoptEnvironment()
	p := plan.Make(s.in)
	outcome := planned(p, s.problems, p.Problems)
	if mayChange {
		s.node.program.Remember(a.Root)
		outcome = a.carryOut(ctx, apply.Job{Plan: p, Mode: apply.NoWait}, outcome.Problems)
	}
	// The kubelet is pointed only at a file that holds what was planned for it.
	if settings := s.in.Wiring.SettingsFile; slices.Contains(p.Held, settings) || p.Touches(settings) && !outcome.Kept {
		s.in.Wiring = s.in.Wiring.ViaCopy()
		p = plan.Make(s.in)
	}
	if err := a.writeAtStart(p.AtStart); err != nil {
		outcome.Problems.Add(problemOf(err))
	}
	return outcome
}

// adoptEnvironment takes the variable to extend from systemd itself, which alone knows
// its specifiers and the manager's environment. The unit has removed nodeboot's file by now.
func (s *survey) adoptEnvironment() {
	command := &s.in.Wiring.Command
	_, extended := os.LookupEnv(host.AddedVariable)
	if value, ok := os.LookupEnv(command.Variable); ok && !extended && s.Bus != nil {
		command.VariableValue = value
	}
}

// writeAtStart writes the environment file last, since it refers to the others.
func (a Agent) writeAtStart(files []plan.Resource) error {
	for _, path := range []string{layout.EnvFile, layout.MergedCopy} {
		if a.Root.Exists(path) && !slices.ContainsFunc(files, func(r plan.Resource) bool { return r.Path == path }) {
			if err := a.Root.Remove(path); err != nil {
				return diag.CannotWrite(path, err)
			}
		}
	}
	for _, r := range files {
		if err := a.Root.WriteFile(r.Path, r.Content, r.Mode); err != nil {
			return diag.CannotWrite(r.Path, err)
		}
	}
	return nil
}

func (a Agent) ensureDelay(ctx context.Context, p plan.Plan) diag.Report {
	logind, err := a.Bus.Logind(ctx)
	if err != nil {
		return diag.Report{systemd.SilentLogind(err)}
	}
	if logind.Delay == p.Goal.Delay || logind.ShuttingDown {
		return nil
	}
	if err := a.target().SetDelay(ctx, p.Goal.Delay); err != nil {
		return diag.Report{problemOf(err)}
	}
	return nil
}

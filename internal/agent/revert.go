package agent

import (
	"context"
	"path"
	"slices"

	"github.com/nodeboot/nodeboot/internal/apply"
	"github.com/nodeboot/nodeboot/internal/diag"
	"github.com/nodeboot/nodeboot/internal/host"
	"github.com/nodeboot/nodeboot/internal/layout"
	"github.com/nodeboot/nodeboot/internal/plan"
	"github.com/nodeboot/nodeboot/internal/state"
)

// SetAside is where revert leaves local.yaml.
const SetAside = LocalFile + ".reverted"

// Revert takes nodeboot's changes off the host. It reads no configuration, so a broken one cannot stand in its way.
func (a Agent) Revert(ctx context.Context, dryRun bool) Outcome {
	if dryRun {
		_, outcome := a.planRevert(ctx)
		return outcome
	}
	return a.exclusively(ctx, func() Outcome {
		s, o := a.planRevert(ctx)
		if o.Problems.Failed() {
			return refused(o.Problems)
		}
		outcome := a.carryOut(ctx, apply.Job{Plan: o.Plan, Live: s.in.Facts.Live}, o.Problems)
		if outcome.Kept && !outcome.Problems.Failed() {
			a.forget()
		}
		return outcome
	})
}

func (a Agent) planRevert(ctx context.Context) (*survey, Outcome) {
	s := &survey{Agent: a, in: plan.Input{Scope: plan.Nothing}}
	if _, err := state.Load(a.Root, state.Path, &s.in.State); err != nil {
		return nil, failed(nil, err)
	}
	n, err := a.findKubelet(ctx, nil)
	if err != nil {
		return nil, failed(nil, err)
	}
	s.in.Wiring = n.wiring
	s.in.Drop = []string{host.WantsDir + host.BootUnit, host.WantsDir + host.VerifyUnit, LocalFile}
	if local, err := a.Root.ReadFile(LocalFile); err == nil {
		if earlier, err := a.Root.ReadFile(SetAside); err == nil {
			local = slices.Concat(earlier, []byte("\n---\n"), local)
		}
		s.in.Save = []plan.Resource{{Kind: plan.Saved, Path: SetAside, Content: local, Mode: state.FileMode}}
	}
	if err := s.probe(ctx); err != nil {
		return nil, failed(nil, err)
	}
	p := plan.Make(s.in)
	p.State.Applied, p.State.PackagedNoFile, p.State.Undone = nil, nil, nil
	p.State.Reverted = slices.Contains(p.Held, host.UnitDropIn(s.in.Wiring.KubeletUnit))
	if p.Drift.Runtime != "" {
		p.Problems.Add(diag.Newf(diag.Note, "limits-kept", diag.Place{}, "running containers keep their limits until their pods are recreated"))
	}
	return s, planned(p, p.Problems)
}

// forget removes what nodeboot kept for itself, and the directories that it made if they are empty.
// The host no longer depends on any of it, so a failure here is not worth a word.
func (a Agent) forget() {
	var stored state.State
	_, _ = state.Load(a.Root, state.Path, &stored)
	if len(stored.Sysctls) > 0 || stored.Reverted {
		return // a run on the live host can still give those back, and a hook that was kept reads the mark
	}
	includes, _ := a.Root.Glob(state.IncludesDir + "/*")
	own := []string{
		state.IncludesDir, state.DeferredPath, state.InstancePath, state.Path, state.Dir,
		host.ProgramCache, path.Dir(host.ProgramCache), layout.EnvFile, layout.MergedCopy,
	}
	slices.Reverse(stored.Dirs)
	for _, name := range slices.Concat(includes, own, stored.Dirs) {
		_ = a.Root.Remove(name)
	}
}

package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nodeboot/nodeboot/internal/apply"
	"github.com/nodeboot/nodeboot/internal/config"
	"github.com/nodeboot/nodeboot/internal/diag"
	"github.com/nodeboot/nodeboot/internal/heal"
	"github.com/nodeboot/nodeboot/internal/host"
	"github.com/nodeboot/nodeboot/internal/kubelet"
	"github.com/nodeboot/nodeboot/internal/plan"
	"github.com/nodeboot/nodeboot/internal/resource"
	"github.com/nodeboot/nodeboot/internal/rootfs"
	"github.com/nodeboot/nodeboot/internal/source"
	"github.com/nodeboot/nodeboot/internal/state"
)

// RuntimeHealUnit is the transient unit in which HealRuntime runs.
const RuntimeHealUnit = "nodeboot-heal-runtime.service"

// runtimeTried holds the digest of the last configuration whose start was watched to its end, so that no later start pays for that.
const runtimeTried = "/var/cache/nodeboot/containerd-tried"

// PrestartRuntime renews the files that the runtime is about to read, so that it follows an upgrade or an edit of the host's.
// A run that holds the lock has just written them itself, and watches this start.
func (a Agent) PrestartRuntime(ctx context.Context) Outcome {
	lock, err := a.Root.TryLock()
	if errors.Is(err, rootfs.ErrLocked) {
		return Outcome{}
	} else if err != nil {
		return failed(nil, err)
	}
	defer func() { _ = lock.Close() }()
	if recovery := a.recover(ctx); recovery.Failed() {
		return refused(recovery)
	}
	s, err := a.surveyRuntime(ctx)
	if err != nil {
		return failed(nil, err)
	}
	if !s.Root.Reader().Exists(host.UnitDropIn(s.in.Wiring.RuntimeUnit)) || s.in.State.Reverted {
		return Outcome{}
	}
	outcome := s.carryOutWhatItCan(ctx)
	outcome.Problems = slices.Concat(s.problems, outcome.Problems).Distinct()
	if trial := outcome.Plan.Trial; a.Bus != nil && trial.Digest != "" && a.Root.Reader().Value(runtimeTried) != trial.Digest {
		healer, err := a.Bus.Unit(ctx, RuntimeHealUnit)
		if err == nil && !healer.Running() {
			err = a.Bus.Spawn(ctx, RuntimeHealUnit, "Take back the settings that containerd fails on", []string{s.in.Self, "heal", "--runtime"})
		}
		if err != nil {
			outcome.Problems.Add(diag.Newf(diag.Warning, "not-watched", diag.Place{}, "cannot have this run of containerd watched: %v", err))
		}
	}
	return outcome
}

func (a Agent) surveyRuntime(ctx context.Context) (*survey, error) {
	s := a.open(offline)
	if barred := s.barred(); barred.Failed() {
		return nil, barred[0]
	}
	s.configureOrFallBack(ctx)
	s.in.Scope = resource.RuntimeStart
	return s, nil
}

// HealRuntime watches the runtime's present run. If that exits, or has no CRI plugin, it restarts it without the settings that are the cause.
func (a Agent) HealRuntime(ctx context.Context) Outcome {
	s, err := a.surveyRuntime(ctx)
	if err != nil {
		return failed(nil, err)
	}
	p := s.plan()
	reason, err := s.watchRuntime(ctx, p, false)
	if err != nil {
		return Outcome{} // a start that is stopped or slow is no evidence, and the next one is watched again
	} else if reason == "" {
		return s.noteTried(p)
	}
	return a.exclusively(ctx, func() Outcome {
		// An apply may have come in between.
		if s, err = a.surveyRuntime(ctx); err != nil {
			return failed(nil, err)
		} else if s.plan().Trial.Digest != p.Trial.Digest {
			return Outcome{}
		}
		a.log(diag.Warning, "containerd does not work, so it is tried without some of its settings: %s", kubelet.Redact(nil, reason))
		return s.searchRuntime(ctx, p.Trial.Suspects, reason)
	})
}

func (s *survey) watchRuntime(ctx context.Context, p plan.Plan, restart bool) (reason string, err error) {
	live, err := host.ProbeServices(ctx, s.Root, s.Bus, s.in.Wiring.Where)
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute) // a busy node's containerd first finds its pods again
	defer cancel()
	return s.target().Watch(ctx, apply.Job{Plan: p, Live: live}, live.Runtime.Name, restart)
}

func (s *survey) searchRuntime(ctx context.Context, suspects config.Settings, reason string) Outcome {
	var (
		all  = s.in.Settings
		keys []string
		last plan.Plan
	)
	for _, suspect := range suspects {
		keys = append(keys, suspect.Key)
	}
	try := func(without []string) (string, error) {
		s.in.Settings = slices.DeleteFunc(slices.Clone(all), func(setting config.Setting) bool { return slices.Contains(without, setting.Key) })
		s.Progress("starting containerd without: %s", cmp.Or(strings.Join(without, ", "), "nothing"))
		outcome := s.carryOutWhatItCan(ctx)
		if last = outcome.Plan; !outcome.Kept {
			return "", outcome.Problems.AtLeast(diag.Failure)[0]
		}
		return s.watchRuntime(ctx, last, true)
	}
	guilty, err := heal.Narrow(keys, reason, try)
	if ctx.Err() != nil || errors.Is(err, apply.ErrStopped) {
		return Outcome{} // whoever stopped this plans anew, and so does the runtime's next start
	} else if err != nil {
		guilty = nil
	}
	// The findings go first, since a kubelet's start that comes next must see them.
	err = s.saveRuntimeFindings(suspects, guilty)
	if _, restarted := try(slices.Collect(maps.Keys(guilty))); cmp.Or(err, restarted) != nil {
		return failed(nil, cmp.Or(err, restarted))
	}
	if len(guilty) == 0 {
		s.log(diag.Note, "no setting was found to be the cause of containerd's fault, so it keeps them all")
	}
	return s.noteTried(last)
}

func (s *survey) noteTried(p plan.Plan) Outcome {
	if err := s.Root.WriteFile(runtimeTried, []byte(p.Trial.Digest), resource.Private); err != nil {
		return failed(nil, err)
	}
	return Outcome{}
}

func (s *survey) saveRuntimeFindings(suspects config.Settings, guilty map[string]string) error {
	if len(guilty) == 0 {
		return nil
	}
	healing := state.Healing{Kubelet: s.runtimeIdentity(s.Root.Reader()), Findings: maps.Collect(maps.All(s.runtimeFindings))}
	for _, suspect := range suspects {
		if reason, ok := guilty[suspect.Key]; ok {
			healing.Findings[suspect.Key] = state.Finding{Value: hashOf(suspect), Reason: kubelet.Redact(nil, reason)}
			s.log(diag.Failure, "%s", withheldFromRuntime(suspect, healing.Findings[suspect.Key]).Cause())
		}
	}
	return state.Save(s.Root, state.RuntimeWithheldPath, &healing)
}

// withholdFromRuntime leaves out the settings that this runtime is known to fail with.
func (s *survey) withholdFromRuntime() {
	healing, err := state.Load[state.Healing](s.Root, state.RuntimeWithheldPath)
	if err != nil && !diag.Is(err, state.Damaged) {
		s.problems.Add(problemOf(err))
	}
	r := s.Root.Reader()
	if healing == nil || healing.Kubelet != s.runtimeIdentity(r) && r.Err() == nil {
		return
	}
	s.runtimeFindings = map[string]state.Finding{}
	s.in.Settings = slices.DeleteFunc(s.in.Settings, func(setting config.Setting) bool {
		finding, found := healing.Findings[setting.Key]
		if found = found && finding.Value == hashOf(setting); found {
			s.runtimeFindings[setting.Key] = finding
			s.problems.Add(withheldFromRuntime(setting, finding))
		}
		return found
	})
}

func withheldFromRuntime(s config.Setting, finding state.Finding) diag.Problem {
	return diag.Newf(diag.Failure, "withheld", s.Origin, "%s is withheld, because containerd failed with it: %s", s.Name(), finding.Reason).
		Fixf("Correct the setting or what it needs, or remove it. Then run \"nodeboot apply\".")
}

// hashOf goes by a value's fields, since its text may be masked.
func hashOf(s config.Setting) string { return state.Hash(fmt.Appendf(nil, "%#v", s.Value)) }

// runtimeIdentity changes with the runtime's binary, and with the machine that a disk is in.
func (s *survey) runtimeIdentity(r *rootfs.Reader) string {
	program := host.ReadCommand(r, host.ReadUnit(r, s.in.Wiring.RuntimeUnit)).Program()
	return state.Hash([]byte(host.Identity(r, program) + source.MachineID(r)))
}

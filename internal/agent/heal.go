package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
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

// HealUnit is the transient unit in which Heal runs.
const HealUnit = "nodeboot-heal.service"

const (
	// lastStart is touched at each start of the kubelet, so that systemd is asked about exits only after a quick second one.
	lastStart = "/run/nodeboot/started"
	// cleared holds a digest of the last failure that was found not to come from the settings.
	cleared = "/run/nodeboot/cleared"
	// trialTime is how long a kubelet may take to look ready. One that is still running then has not exited.
	trialTime = time.Minute
)

// healable reports whether an exit of the kubelet may come from settings that nodeboot can take back before its next start.
func (s *survey) healable(p plan.Plan) bool {
	w := s.in.Wiring
	return w.Reaches() && w.FollowsEachStart() && w.Kubelet.Awaits == "" && !s.in.BadFlags.Failed() && !s.in.Incomplete &&
		s.onFailure() != stop && slices.ContainsFunc(p.Delivery.Entries, func(e kubelet.Entry) bool { return e.Place != config.Default })
}

// startHealer has the coming run of the kubelet watched, if the last one exited. A healthy start costs one small write.
func (s *survey) startHealer(ctx context.Context, p plan.Plan) error {
	if s.Bus == nil || !s.healable(p) {
		return nil
	}
	// A kubelet that is not its unit's main process is started again without prestart, so its first run is the one to watch.
	if s.in.Wiring.KubeletLog == "" {
		last := s.Root.Reader().Stat(lastStart)
		if err := s.Root.WriteFile(lastStart, nil, resource.Private); err != nil || last == nil || time.Since(last.ModTime()) > 3*time.Minute {
			return err
		}
		if unit, err := s.Bus.Unit(ctx, s.in.Wiring.KubeletUnit); err != nil || unit.CountsRestarts && unit.Restarts == 0 {
			return err
		}
	}
	if healer, err := s.Bus.Unit(ctx, HealUnit); err != nil || healer.Running() {
		return err
	}
	return s.Bus.Spawn(ctx, HealUnit, "Find the settings that the kubelet exits on", []string{s.in.Self, "heal"})
}

// stopHealer ends a search, which would hold the lock against a run with newer settings.
func (a Agent) stopHealer(ctx context.Context) {
	if a.Bus == nil {
		return
	}
	for _, unit := range []string{RuntimeHealUnit, HealUnit} {
		healer, err := a.Bus.Unit(ctx, unit)
		// The kubelet's search must wait for the runtime's, which may be what ends its exits.
		if err == nil && healer.Running() && healer.PID != os.Getpid() && (unit == HealUnit || !a.isHealer) {
			_ = a.Bus.Stop(ctx, unit) // if it goes on, the lock says so
		}
	}
}

// healer is one search for the settings that a kubelet exits on.
type healer struct {
	*survey
	earlier state.Healing // what was known before
	up      []string      // the keys that the kubelet now runs without; nil if it is not running
}

// Heal watches the kubelet's present run. If that exits, it finds the settings that are the cause, and starts it without them.
func (a Agent) Heal(ctx context.Context) Outcome {
	a.isHealer = true
	h, p, err := a.newHealer(ctx)
	if err != nil {
		return failed(nil, err)
	}
	reason, err := h.watch(ctx, p, false)
	failure := state.Hash(fmt.Append(nil, heal.Gist(reason), p.Delivery.Entries))
	if err != nil || reason == "" || a.Root.Reader().Value(cleared) == failure {
		return Outcome{}
	}
	return a.exclusively(ctx, func() Outcome {
		// An apply may have come in between.
		h, now, err := a.newHealer(ctx)
		if err != nil {
			return failed(nil, err)
		}
		if !h.healable(now) || !slices.Equal(now.Delivery.Entries, p.Delivery.Entries) {
			return Outcome{}
		}
		a.log(diag.Warning, "the kubelet keeps exiting, so it is tried without some of its settings: %s", kubelet.Redact(p.Delivery.Entries, reason))
		return h.search(ctx, now.Delivery.Entries, reason, failure)
	})
}

func (a Agent) newHealer(ctx context.Context) (*healer, plan.Plan, error) {
	s := a.open(offline)
	if barred := s.barred(); barred.Failed() {
		return nil, plan.Plan{}, barred[0]
	}
	s.configureOrFallBack(ctx)
	s.in.Scope = resource.KubeletStart
	return &healer{survey: s, earlier: s.healing}, s.plan(), nil
}

// watch returns why the kubelet exits, or "" once it is up.
func (h *healer) watch(ctx context.Context, p plan.Plan, restart bool) (reason string, err error) {
	live, err := host.ProbeServices(ctx, h.Root, h.Bus, h.in.Wiring.Where)
	if err != nil {
		return "", err
	}
	patience := trialTime
	if h.in.Wiring.KubeletLog != "" {
		patience *= 10 // its unit first pulls images, and waits for a server
	}
	trial, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	reason, err = h.target().Watch(trial, apply.Job{Plan: p, Live: live}, live.Kubelet.Name, restart)
	if trial.Err() != nil && ctx.Err() == nil {
		if unit, asked := h.Bus.Unit(ctx, live.Kubelet.Name); asked == nil && unit.Running() {
			return "", nil
		}
	}
	if w := h.in.Wiring; reason != "" && w.RuntimeUnit != w.KubeletUnit {
		if runtime, err := h.Bus.Unit(ctx, w.RuntimeUnit); err != nil || runtime.Loaded() && runtime.ActiveState != "active" {
			return "", cmp.Or(err, heal.ErrOwnReasons)
		}
	}
	return reason, err
}

func (h *healer) search(ctx context.Context, entries []kubelet.Entry, reason, failure string) Outcome {
	// withholding returns the earlier findings, and these keys with their reasons.
	withholding := func(reasons map[string]string) state.Healing {
		healing := state.Healing{Kubelet: h.kubeletIdentity(h.Root.Reader()), Findings: maps.Collect(maps.All(h.earlier.Findings))}
		for _, e := range entries {
			if reason, ok := reasons[e.Key]; ok {
				healing.Findings[e.Key] = state.Finding{Value: state.Hash([]byte(e.Value)), Reason: kubelet.Redact(entries, reason)}
			}
		}
		return healing
	}
	guilty, err := heal.Search(entries, reason, func(without []string) (string, error) {
		reasons := map[string]string{}
		for _, key := range without {
			reasons[key] = "(this is a trial)"
		}
		h.Progress("starting the kubelet without: %s", cmp.Or(strings.Join(without, ", "), "nothing"))
		reason, err := h.start(ctx, withholding(reasons))
		if h.up = nil; reason == "" && err == nil {
			h.up = append([]string{}, without...)
		}
		return reason, err
	})
	defer func() { _ = h.Root.Remove(state.TrialPath) }() // the lock's next holder does this too
	if ctx.Err() != nil || errors.Is(err, apply.ErrStopped) {
		return Outcome{} // whoever stopped this plans anew, and so does the kubelet's next start
	}
	if err != nil {
		guilty = nil
	}
	final := withholding(guilty)
	switch {
	case len(guilty) > 0:
		err = state.Save(h.Root, state.WithheldPath, &final)
	case err == nil:
		h.log(diag.Note, "no setting was found to be the cause of the kubelet's exits, so it keeps them all")
		err = h.Root.WriteFile(cleared, []byte(failure), resource.Private)
	}
	if h.healing = final; h.up == nil || len(h.up) != len(guilty) {
		_, restarted := h.start(ctx, final)
		err = cmp.Or(err, restarted)
	}
	for _, withheld := range h.plan().Delivery.Withheld {
		h.log(diag.Failure, "%s", withheld.Cause())
	}
	if err != nil && !errors.Is(err, heal.ErrOwnReasons) {
		return failed(nil, err)
	}
	return Outcome{}
}

// start restarts the kubelet without some settings. Its prestart cannot get the lock, so the files are written here.
func (h *healer) start(ctx context.Context, healing state.Healing) (reason string, err error) {
	if err := state.Save(h.Root, state.TrialPath, &healing); err != nil {
		return "", err
	}
	h.healing = healing
	outcome := h.carryOutWhatItCan(ctx)
	if !outcome.Kept {
		return "", outcome.Problems.AtLeast(diag.Failure)[0]
	}
	return h.watch(ctx, outcome.Plan, true)
}

// kubeletIdentity changes with the kubelet's binary, and with the machine that a disk is in.
func (s *survey) kubeletIdentity(r *rootfs.Reader) string {
	return state.Hash(fmt.Append(nil, s.in.Wiring.Kubelet.Version, s.program.Identity, source.MachineID(r)))
}

// readFindings takes up what is known to make this kubelet exit. A file that is of no use is dropped.
func (s *survey) readFindings() {
	r := s.Root.Reader()
	switch healing, err := state.Load[state.Healing](s.Root, state.WithheldPath); {
	case healing != nil && (healing.Kubelet == s.kubeletIdentity(r) || r.Err() != nil):
		s.healing = *healing
	case err != nil && !diag.Is(err, state.Damaged):
		s.problems.Add(problemOf(err))
	case (healing != nil || err != nil) && s.in.Wiring.Reaches():
		s.in.Drop = append(s.in.Drop, state.WithheldPath)
	}
}

// readTrial takes up the trial of a healer that holds the lock.
func (s *survey) readTrial() {
	if trial, _ := state.Load[state.Healing](s.Root, state.TrialPath); trial != nil {
		s.healing = *trial
	}
}

// forgetChanged drops the findings about settings that have changed since.
func (s *survey) forgetChanged(p plan.Plan) diag.Report {
	left := state.Healing{Kubelet: s.healing.Kubelet, Findings: p.Delivery.Findings}
	var err error
	switch {
	case len(left.Findings) == len(s.healing.Findings) || !p.Delivery.Reaches() || p.Delivery.Kept:
	case len(left.Findings) == 0:
		err = s.Root.Remove(state.WithheldPath)
	default:
		err = state.Save(s.Root, state.WithheldPath, &left)
	}
	if err != nil {
		return diag.Report{problemOf(err)}
	}
	return nil
}

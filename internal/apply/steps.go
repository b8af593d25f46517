package apply

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nodeboot/nodeboot/internal/diag"
	"github.com/nodeboot/nodeboot/internal/plan"
	"github.com/nodeboot/nodeboot/internal/systemd"
)

func (r *run) do(ctx context.Context, action plan.Action) error {
	switch action.Verb {
	case plan.ReloadSystemd:
		r.Progress("reloading systemd: %s", action.Why)
		return r.reload(ctx)
	case plan.RereadLogind:
		r.Progress("having logind read its files: %s", action.Why)
		return r.SetDelay(ctx, r.Plan.Goal.Delay)
	}
	r.Progress("restarting %s: %s", action.Unit, action.Why)
	r.Restarted = append(r.Restarted, action.Unit)
	if r.Mode == NoWait {
		return doing("restarting "+action.Unit, r.Services.QueueRestart(ctx, action.Unit))
	}
	return r.restart(ctx, action.Unit, action.Unit == r.Live.Kubelet.Name && r.Plan.NeedsLock())
}

func doing(what string, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, context.Canceled):
		return errors.New(what)
	default:
		return fmt.Errorf("%s: %w", what, err)
	}
}

func (t Target) reload(ctx context.Context) error {
	return doing("reloading systemd", t.Services.Reload(ctx))
}

// SetDelay has logind read its files, and waits until it reports the delay.
// A kubelet that starts a moment too soon takes no lock, and never tries again.
func (t Target) SetDelay(ctx context.Context, want time.Duration) error {
	const patience = 20 * time.Second
	if err := t.Services.RereadLogind(ctx); err != nil {
		return doing("having logind read its files", err)
	}
	var (
		logind systemd.Logind
		silent error
		began  = time.Now()
	)
	err := poll(ctx, func() (bool, error) {
		logind, silent = t.Services.Logind(ctx)
		return silent == nil && logind.Delay == want || time.Since(began) > patience, nil
	})
	switch {
	case err != nil:
		return doing("waiting for logind to report its new delay", err)
	case silent != nil:
		return systemd.SilentLogind(silent)
	case logind.Delay != want:
		return diag.Newf(diag.Failure, "logind-delay", diag.In(systemd.LogindUnit), "logind read its files, but reports a delay of %s and not %s", diag.Seconds(logind.Delay), diag.Seconds(want)).
			Fixf("See what it reads with: systemd-analyze cat-config systemd/logind.conf")
	}
	return nil
}

// poll asks quickly at first, since most waits are short, and then twice a second.
func poll(ctx context.Context, done func() (bool, error)) error {
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 500*time.Millisecond) {
		if ok, err := done(); ok || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
		}
	}
}

package apply

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/nodeboot/nodeboot/internal/containerd"
	"github.com/nodeboot/nodeboot/internal/diag"
	"github.com/nodeboot/nodeboot/internal/host"
	"github.com/nodeboot/nodeboot/internal/systemd"
	"github.com/nodeboot/nodeboot/internal/wait"
)

// How long a service must stay up once it looks ready.
const (
	// A kubelet takes its lock after the checks that can make it exit, and containerd serves once it has its pods back.
	settleWhenSure = 2 * time.Second
	// A kubelet answers on its health port well before those checks.
	settleOtherwise = 10 * time.Second
)

// restart restarts a unit, and watches it until it is ready and has stayed up.
func (r *run) restart(ctx context.Context, name string, wantLock bool) error {
	began := time.Now()
	if err := r.Services.Restart(ctx, name); errors.Is(err, systemd.ErrJobFailed) {
		return r.exited(ctx, name, began, "did not start")
	} else if err != nil {
		return doing("restarting "+name, err)
	}

	isKubelet, settle, waitingFor := name == r.Live.Kubelet.Name, settleWhenSure, name+" to serve, and stay up"
	if wantLock {
		waitingFor = "the kubelet to take its shutdown lock"
	} else if isKubelet {
		settle = settleOtherwise
	}
	r.Progress("waiting for %s", waitingFor)
	var (
		first, readySince time.Time
		exited            bool
	)
	done := wait.Until(ctx, 500*time.Millisecond, func() bool {
		unit, err := r.Services.Unit(ctx, name)
		if err != nil {
			return false // a slow bus is no evidence against the change
		}
		first = cmp.Or(first, unit.Started)
		if exited = !unit.Running() || !unit.Started.Equal(first); !exited && readySince.IsZero() && r.ready(ctx, unit, wantLock) {
			readySince = time.Now()
		}
		return exited || !readySince.IsZero() && time.Since(readySince) >= settle
	})
	if exited {
		return r.exited(ctx, name, began, "exited after its restart")
	} else if !done {
		return doing("waiting for "+waitingFor, ctx.Err())
	}
	return nil
}

func (r *run) ready(ctx context.Context, unit systemd.Unit, wantLock bool) bool {
	switch {
	case wantLock:
		logind, err := r.Services.Logind(ctx)
		return err == nil && host.HoldsLock(r.Root.Reader(), unit, logind)
	case unit.Name == r.Live.Kubelet.Name:
		// During an undo, the plan's health port may not be the one in use.
		healthz := r.Plan.Delivery.Healthz
		return healthz == "" || r.RolledBack || answers(ctx, healthz)
	}
	return unit.Name != r.Live.Runtime.Name || r.Live.Socket == "" || containerd.ServesKubelet(ctx, r.Root, r.Live.Socket)
}

// answers takes any reply for an answer: a kubelet that is unhealthy for its cluster's reasons is still up.
func answers(ctx context.Context, url string) bool {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return false
	}
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: 2 * time.Second} // and no proxy
	response, err := client.Do(request)
	return err == nil && response.Body.Close() == nil
}

func (r *run) exited(ctx context.Context, name string, since time.Time, how string) error {
	problem := diag.Newf(diag.Failure, "service-failed", diag.Place{}, "%s %s", name, how).
		Fixf("Mend the setting, then apply again. The whole log: journalctl -u %s", name)
	if reason := r.Services.ExitReason(ctx, name, since); reason != "" {
		problem.Message += ": " + reason
	}
	return harm{problem}
}

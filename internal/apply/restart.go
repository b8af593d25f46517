package apply

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/nodeboot/nodeboot/internal/containerd"
	"github.com/nodeboot/nodeboot/internal/diag"
	"github.com/nodeboot/nodeboot/internal/host"
	"github.com/nodeboot/nodeboot/internal/systemd"
)

// How long a service must stay up once it looks ready.
const (
	// A kubelet takes its lock after the checks that can make it exit, and containerd serves once it has its pods back.
	settleWhenSure = 2 * time.Second
	// A kubelet answers on its health port well before those checks.
	settleOtherwise = 10 * time.Second
)

var errExited = errors.New("it exited")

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
	var first, readySince time.Time
	err := poll(ctx, func() (bool, error) {
		unit, err := r.Services.Unit(ctx, name)
		if err != nil {
			return false, nil //nolint:nilerr // a slow bus is no evidence against the change
		}
		if first.IsZero() {
			first = unit.Started
		}
		switch {
		case !unit.Running() || !unit.Started.Equal(first):
			return false, errExited
		case !readySince.IsZero():
			return time.Since(readySince) >= settle, nil
		case isKubelet && r.kubeletReady(ctx, unit, wantLock), !isKubelet && r.runtimeReady(ctx):
			readySince = time.Now()
		}
		return false, nil
	})
	if errors.Is(err, errExited) {
		return r.exited(ctx, name, began, "exited after its restart")
	}
	return doing("waiting for "+waitingFor, err)
}

func (r *run) runtimeReady(ctx context.Context) bool {
	return r.Live.Socket == "" || containerd.ServesKubelet(ctx, r.Root, r.Live.Socket)
}

func (r *run) kubeletReady(ctx context.Context, unit systemd.Unit, wantLock bool) bool {
	if wantLock {
		logind, err := r.Services.Logind(ctx)
		return err == nil && host.HoldsLock(r.Root, unit, logind)
	}
	// During an undo, the plan's health port may not be the one in use.
	return r.Plan.Goal.Healthz == "" || r.RolledBack || answers(ctx, r.Plan.Goal.Healthz)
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

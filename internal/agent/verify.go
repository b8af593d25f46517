package agent

import (
	"context"
	"time"

	"github.com/nodeboot/nodeboot/internal/check"
	"github.com/nodeboot/nodeboot/internal/diag"
	"github.com/nodeboot/nodeboot/internal/state"
	"github.com/nodeboot/nodeboot/internal/verify"
	"github.com/nodeboot/nodeboot/internal/wait"
)

// Verify checks the host, again and again for up to patience while anything fails or is pending. It writes nothing.
func (a Agent) Verify(ctx context.Context, patience time.Duration) (checks []check.Result) {
	waiting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	told := map[string]bool{}
	settled := func() bool {
		checks = a.check(ctx)
		awaited := firstUnsettled(checks)
		if awaited != "" && waiting.Err() == nil && !told[awaited] {
			a.Progress("waiting for %s", awaited)
			told[awaited] = true
		}
		return awaited == ""
	}
	wait.Until(waiting, 2*time.Second, settled)
	return checks
}

// firstUnsettled names a check that waiting could turn.
func firstUnsettled(checks []check.Result) string {
	for _, c := range checks {
		if c.Status == check.Pending || c.Status == check.Fail && !c.Final {
			return c.ID
		}
	}
	return ""
}

func (a Agent) check(ctx context.Context) []check.Result {
	subject, err := a.subject(ctx)
	if err != nil {
		result := check.Failed(diag.Report{problemOf(err)})
		result.ID = "files"
		return []check.Result{result}
	}
	return verify.Run(subject)
}

// subject plans again, as a boot or a kubelet start would.
func (a Agent) subject(ctx context.Context) (verify.Subject, error) {
	s := a.open(offline)
	if barred := s.barred(); barred.Failed() {
		return verify.Subject{}, barred[0]
	}
	s.configureOrFallBack(ctx)
	if err := s.probe(ctx); err != nil {
		return verify.Subject{}, err
	}
	r := a.Root.Reader()
	interrupted := r.Exists(state.JournalPath)
	searching := s.in.Live != nil && r.Exists(state.TrialPath) && s.in.Live.Service(HealUnit).Running()
	return verify.Subject{
		Root: a.Root, Plan: s.plan(), Live: s.in.Live, Input: s.problems, Withheld: s.withheld, Instance: s.instance,
		Touched: len(s.in.State.Files)+len(s.layers) > 0, Interrupted: interrupted, Searching: searching,
	}, r.Err()
}

package agent

import (
	"context"
	"time"

	"github.com/nodeboot/nodeboot/internal/host"
	"github.com/nodeboot/nodeboot/internal/plan"
	"github.com/nodeboot/nodeboot/internal/source"
	"github.com/nodeboot/nodeboot/internal/state"
	"github.com/nodeboot/nodeboot/internal/verify"
)

// Verify checks the host, again and again for up to wait while anything fails or is pending. It writes nothing.
func (a Agent) Verify(ctx context.Context, wait time.Duration) []verify.Check {
	waiting, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	for told := ""; ; {
		checks := a.check(ctx)
		awaited := firstUnsettled(checks)
		if awaited == "" || waiting.Err() != nil {
			return checks
		}
		if awaited != told {
			a.Progress("waiting for %s", awaited)
			told = awaited
		}
		pause(waiting, 2*time.Second)
	}
}

// firstUnsettled names a check that waiting could turn. How this boot went is settled.
func firstUnsettled(checks []verify.Check) string {
	for _, c := range checks {
		if c.Status == verify.Pending || c.Status == verify.Fail && c.ID != "boot" {
			return c.ID
		}
	}
	return ""
}

func (a Agent) check(ctx context.Context) []verify.Check {
	subject, err := a.subject(ctx)
	if err != nil {
		problem := problemOf(err)
		return []verify.Check{{ID: "files", Status: verify.Fail, Message: problem.Cause(), Fix: problem.Fix}}
	}
	return verify.Run(subject)
}

// subject plans again, as a boot or a kubelet start would.
func (a Agent) subject(ctx context.Context) (verify.Subject, error) {
	s, err := a.unattended(ctx)
	if err == nil {
		err = s.probe(ctx)
	}
	if err != nil {
		return verify.Subject{}, err
	}
	subject := verify.Subject{
		Plan: plan.Make(s.in), Wiring: s.in.Wiring, Facts: s.in.Facts,
		Input: s.problems, Withheld: s.withheld, Instance: s.instance,
		Touched:     len(s.in.State.Files) > 0 || len(s.stack.files)+len(s.stack.userData) > 0,
		Interrupted: a.Root.Exists(state.JournalPath),
	}
	if a.Bus != nil {
		subject.Cloud = source.Cloud(a.Root.Reader())
		subject.Platform, err = host.ProbePlatform(ctx, a.Root, a.Bus)
	}
	return subject, err
}

package apply

import (
	"context"
	"errors"

	"github.com/nodeboot/nodeboot/internal/diag"
)

// harm is evidence against the settings themselves, as opposed to a disk or a bus that failed.
type harm struct{ diag.Problem }

func (h harm) Unwrap() error { return h.Problem }

func wrote(path string, err error) error {
	if err != nil {
		return diag.CannotWrite(path, err)
	}
	return nil
}

func problemOf(err error) diag.Problem {
	if problem, ok := errors.AsType[diag.Problem](err); ok {
		return problem
	}
	return diag.Newf(diag.Failure, "step-failed", diag.Place{}, "%v", err).Fixf("See what systemd logged with \"journalctl -b\", then apply again.")
}

func pending(ctx context.Context, err error) diag.Problem {
	why := "the time is up"
	if errors.Is(ctx.Err(), context.Canceled) {
		why = "interrupted"
	}
	return diag.Newf(diag.Failure, "pending", diag.Place{}, "pending: %s while %v", why, err).
		Fixf("The change is kept. Follow it with \"nodeboot verify --wait 5m\", or apply again to finish it.")
}

func stuck(err error) diag.Problem {
	problem := problemOf(err)
	problem.ID, problem.Message = "undo-failed", "the change could not be wholly undone: "+problem.Message
	problem.Fix += " The next run finishes the rollback."
	return problem
}

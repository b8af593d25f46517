package apply

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"syscall"

	"github.com/nodeboot/nodeboot/internal/diag"
)

// harm is evidence against the settings themselves, as opposed to a disk or a bus that failed.
type harm struct{ diag.Problem }

func (h harm) Unwrap() error { return h.Problem }

// writeError names the file that the user knows, not the side file that failed.
type writeError struct {
	path string
	err  error
}

func (e *writeError) Error() string {
	return fmt.Sprintf("cannot write %s: %v", e.path, causeOf(e.err))
}
func (e *writeError) Unwrap() error { return e.err }

// causeOf drops the operation and the path that the os package puts before the kernel's answer.
func causeOf(err error) error {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno
	}
	return err
}

func wrote(path string, err error) error {
	if err != nil {
		return &writeError{path, err}
	}
	return nil
}

func problemOf(err error) diag.Problem {
	if problem, ok := errors.AsType[diag.Problem](err); ok {
		return problem
	}
	e, ok := errors.AsType[*writeError](err)
	if !ok {
		return diag.Newf(diag.Failure, "step-failed", diag.Place{}, "%v", err).Fixf("See what systemd logged with \"journalctl -b\", then apply again.")
	}
	problem := diag.Newf(diag.Failure, "write-failed", diag.In(e.path), "cannot write: %v", causeOf(e.err))
	switch {
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		return problem.Fixf("Free some space on that file system, then run this again.")
	case errors.Is(err, syscall.EROFS):
		return problem.Fixf("Mount that file system read-write, or bake the settings into the image with --root.")
	case errors.Is(err, fs.ErrPermission):
		return problem.Fixf("Run this as root, and see that the file is not immutable (lsattr).")
	default:
		return problem.Fixf("Mend that path or its disk, then run this again.")
	}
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

package source

import (
	"context"
	"errors"
	"fmt"
	"time"
)

const (
	defaultDeadline = 2 * time.Minute
	firstPause      = 50 * time.Millisecond
	longestPause    = 2 * time.Second
	reportEvery     = 15 * time.Second
)

// withDeadline gives ctx a deadline if it has none.
func withDeadline(ctx context.Context) (context.Context, context.CancelFunc) {
	if _, ok := ctx.Deadline(); ok {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, defaultDeadline)
}

// permanent marks an error that no retry can mend.
type permanent struct{ error }

func (p permanent) Unwrap() error { return p.error }

func isPermanent(err error) bool {
	_, ok := errors.AsType[permanent](err)
	return ok
}

// retry runs attempt until it succeeds, it fails for good, or ctx ends.
func retry(ctx context.Context, progress func(format string, args ...any), attempt func() error) error {
	var (
		cause    error
		reported time.Time
	)
	start := time.Now()
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		err := attempt()
		if err == nil || isPermanent(err) {
			return err
		}
		// An attempt that the deadline cut short says less than the one before it.
		if cause == nil || ctx.Err() == nil {
			cause = err
		}
		if ctx.Err() == nil && time.Since(reported) >= reportEvery {
			progress("%v; trying again", err)
			reported = time.Now()
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w (gave up after %s)", cause, time.Since(start).Round(100*time.Millisecond))
		case <-time.After(pause):
		}
	}
}

// Package wait polls.
package wait

import (
	"context"
	"time"
)

// Until calls done until it reports true or ctx ends, and reports which. done is called at least once.
// Most waits are short, so the pauses start small, and double up to longest.
func Until(ctx context.Context, longest time.Duration, done func() bool) bool {
	for pause := longest / 64; !done(); pause = min(2*pause, longest) {
		select {
		case <-ctx.Done():
			return false
		case <-time.After(pause):
		}
	}
	return true
}

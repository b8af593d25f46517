//go:build e2e && e2e_all

package e2e

import (
	"testing"

	"github.com/nodeboot/nodeboot/e2e/guest"
)

func TestContainerdOnEachSuite(t *testing.T) {
	t.Parallel()
	for _, suite := range []guest.Suite{guest.Bookworm, guest.Trixie, guest.Forky} {
		t.Run(string(suite), func(t *testing.T) {
			t.Parallel()
			containerdScenario(t, suite, nil)
		})
	}
}

//go:build e2e && e2e_all

package e2e

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/nodeboot/nodeboot/e2e/guest"
)

func TestSettingsFollowTheKubeletsVersion(t *testing.T) {
	t.Parallel()
	g := guest.Boot(t, guest.Options{Kubelets: []string{"1.29", "1.30", "1.25"}})
	g.WaitKubelet()
	delay := g.LogindDelay()

	g.Step("1.29 works when asked", func(t *testing.T) {
		g.Apply(guest.Document("shutdown: {gracePeriod: 60s}"))
		assertGracePeriod(t, g, "1m0s")
		assert.Equal(t, "20s", g.Configz()["shutdownGracePeriodCriticalPods"])
	})

	g.Step("1.29 is left alone by default", func(t *testing.T) {
		g.Apply(guest.Document(""))
		assertGracePeriod(t, g, "0s")
		assert.Equal(t, delay, g.LogindDelay())
	})

	g.Step("an upgrade to 1.30 turns it on with no command", func(t *testing.T) {
		g.SwapKubelet("1.30")
		g.RestartKubelet()
		assertGracePeriod(t, g, "45s")
		assert.Equal(t, 45*time.Second, g.LogindDelay())
		assertVerifies(t, g)
	})

	g.Step("the kubelet starts after a downgrade to 1.25", func(t *testing.T) {
		g.SwapKubelet("1.25")
		g.RestartKubelet()
		assertGracePeriod(t, g, "0s")
		assert.Equal(t, "0", g.Property("kubelet", "NRestarts"))
	})

	g.Step("the kubelet starts without nodeboot's binary", func(t *testing.T) {
		// The worst case: what nodeboot last prepared was for 1.30, and 1.25 would reject it.
		g.SwapKubelet("1.30")
		g.RestartKubelet()
		g.Sh("rm " + guest.NodebootPath)
		g.SwapKubelet("1.25")
		g.RestartKubelet()
		g.StartPod(guest.Pod{Name: "orphan"})
		assert.Equal(t, "0", g.Property("kubelet", "NRestarts"))
	})
}

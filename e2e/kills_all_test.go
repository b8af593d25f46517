//go:build e2e && e2e_all

package e2e

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/nodeboot/nodeboot/e2e/guest"
)

func TestOneRunMendsAnApplyKilledAtAnyTime(t *testing.T) {
	t.Parallel()
	g := guest.Boot(t, guest.Options{})
	g.WaitKubelet()
	random := rand.New(rand.NewPCG(12, 30))
	for i := range 30 {
		// Every other kill comes just as the kubelet is restarted, and the rest at any time.
		when := fmt.Sprintf("sleep %.2f", 8*random.Float64())
		if i%2 == 0 {
			when = fmt.Sprintf("until grep -q 'restarting kubelet' /run/said; do sleep 0.1; done; sleep %.2f", random.Float64())
		}
		g.Step(fmt.Sprint("kill ", i), func(t *testing.T) {
			g.WriteFile("/run/node.yaml", guest.Document(fmt.Sprintf("shutdown: {gracePeriod: %ds}\nkubelet: {args: [--node-labels=n=%[1]d]}", 20+i)))
			g.Sh(": >/run/said; nodeboot apply -f /run/node.yaml >/run/said 2>&1 & " + when + "; kill -9 $! || true; nodeboot apply -f /run/node.yaml")
			assert.True(t, g.KubeletHoldsLock())
			assert.Equal(t, fmt.Sprint(20+i, "s"), g.Configz()["shutdownGracePeriod"])
			assert.Contains(t, g.Sh("cat /proc/$(systemctl show -P MainPID kubelet)/cmdline"), fmt.Sprint("--node-labels=n=", 20+i))
		})
	}
}

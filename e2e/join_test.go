//go:build e2e

package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/nodeboot/nodeboot/e2e/guest"
)

const byPriority = `shutdown:
  byPodPriority:
  - {priority: 0, gracePeriod: 60s}
  - {priority: 2000000000, gracePeriod: 20s}
`

func TestANodeJoinsAndIsReconfigured(t *testing.T) {
	t.Parallel()
	// Until kubeadm joins a node, its kubelet exits for want of config.yaml.
	g := guest.Boot(t, guest.Options{Files: guest.Files{guest.KubeletConfigPath: guest.Absent()}})

	g.Step("apply succeeds before the node has joined", func(t *testing.T) {
		assert.True(t, g.Apply("").Changed)
		assert.Equal(t, "pending", g.Verify().Check("kubelet.inhibitor").Status)
	})

	g.Step("the period that arrives with config.yaml is in effect", func(t *testing.T) {
		g.WriteFile(guest.KubeletConfigPath, guest.KubeletConfig+"shutdownGracePeriod: 120s\n")
		g.RestartKubelet()
		assertGracePeriod(t, g, "2m0s")
		assert.Equal(t, 120*time.Second, g.LogindDelay())
		assertVerifies(t, g)
	})

	g.Step("a priority list gets a delay of its sum", func(t *testing.T) {
		g.Apply(guest.Document(byPriority))
		assert.Equal(t, 80*time.Second, g.LogindDelay())
		assert.True(t, g.KubeletHoldsLock())
		config := g.Configz()
		assert.Len(t, config["shutdownGracePeriodByPodPriority"], 2)
		assert.Equal(t, "0s", config["shutdownGracePeriod"], "the list clears the host's period")
	})

	g.Step("a setting that makes the kubelet exit is undone", func(t *testing.T) {
		pod, config := g.StartPod(guest.Pod{Name: "db"}), g.Configz()
		saved := g.ReadFile("/etc/nodeboot/local.yaml")

		// Only the kubelet knows that the node has less memory than this, and it
		// finds out after its /healthz has begun to answer.
		outcome := g.TryApply(guest.Document(byPriority + "kubelet: {config: {kubeReserved: {memory: 1000Gi}}}"))
		assert.Equal(t, 1, outcome.Code)
		assert.True(t, outcome.RolledBack)
		assert.Contains(t, fmt.Sprint(outcome.Problems), "invalid Node Allocatable configuration")

		g.WaitKubelet()
		assert.Equal(t, config, g.Configz())
		assert.True(t, g.KubeletHoldsLock())
		assert.Equal(t, pod, g.WaitPod("db"))
		assert.Equal(t, saved, g.ReadFile("/etc/nodeboot/local.yaml"))
		assertVerifies(t, g)
	})
}

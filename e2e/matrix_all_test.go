//go:build e2e && e2e_all

package e2e

import (
	"flag"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/nodeboot/nodeboot/e2e/guest"
)

// TestEverySuiteAndKubelet runs the main scenario from an untouched node, for each pair.
func TestEverySuiteAndKubelet(t *testing.T) {
	t.Parallel()
	recent := []string{"1.25", "1.29", "1.30", "1.34"}
	for suite, versions := range map[guest.Suite][]string{
		guest.Bookworm: append([]string{"1.21", "1.24"}, recent...),
		guest.Trixie:   recent,
		guest.Forky:    recent,
	} {
		for _, version := range versions {
			t.Run(string(suite)+"/"+version, func(t *testing.T) {
				t.Parallel()
				// The hook is short here, but still outlasts a shutdown that waits for no lock.
				pod := guest.Pod{Name: "db", PreStop: "sleep 3; echo done >/out/drained"}
				g := guest.Boot(t, guest.Options{Suite: suite, Kubelets: []string{version}, Files: faultyNode(t, suite).With(pod.File())})
				old := g.WaitSurvivor(pod)
				assert.NotEqual(t, "1048576:1048576", old.Nofile)
				assert.False(t, g.KubeletHoldsLock())

				g.Apply(guest.Document("shutdown: {enabled: true}"))
				assert.Equal(t, "1048576:1048576", g.StartPod(guest.Pod{Name: "new"}).Nofile)
				assert.Equal(t, old, g.WaitPod(pod.Name))
				assertGracePeriod(t, g, "45s")
				assert.False(t, g.Apply("").Changed)

				g.PowerOff()
				assert.True(t, g.Exists(drained))
			})
		}
	}
}

var bootCount = flag.Int("boots", 20, "how often TestTheLockIsHeldOnEveryBoot boots its guest")

// TestTheLockIsHeldOnEveryBoot looks for races between logind, boot, prestart and the kubelet.
func TestTheLockIsHeldOnEveryBoot(t *testing.T) {
	t.Parallel()
	boots := *bootCount
	files := bootImage(t)
	delete(files, "/etc/kubernetes/manifests/first.yaml") // a pod would only slow each power-off
	g := guest.Boot(t, guest.Options{Files: files})
	for boot := 1; boot <= boots; boot++ {
		g.WaitKubelet()
		assert.True(t, g.KubeletHoldsLock(), "boot %d", boot)
		assert.Equal(t, 1, g.Starts("kubelet.service"), "boot %d", boot)
		if boot < boots {
			g.Reboot()
		}
	}
}

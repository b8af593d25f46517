//go:build e2e

package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/nodeboot/nodeboot/e2e/guest"
	"github.com/nodeboot/nodeboot/internal/manual"
)

// The kubelet exits on a certificate that is not there, which validate cannot know.
const fatalSettings = `kubelet:
  args: [--node-labels=pool=db]
  config: {tlsCertFile: /etc/missing.crt, tlsPrivateKeyFile: /etc/missing.key, podPidsLimit: 999, maxPods: 58}
`

func TestANodeThatNobodyWatches(t *testing.T) {
	t.Parallel()
	const edited = "/etc/nodeboot/conf.d/50-edited.yaml"
	userData := bootDocument(42000, "52s") + "onFailure: taint\n" + fatalSettings
	g := guest.Boot(t, guest.Options{Files: bootImage(t), Drives: []guest.Drive{configDrive("first", userData)}})

	assertRunsWithTheRest := func(t *testing.T) {
		g.WaitUntil("test -e /var/lib/nodeboot/withheld.json && ! systemctl -q is-active nodeboot-heal")
		assert.Equal(t, "42000:42000", g.WaitPod("first").Nofile)
		assertGracePeriod(t, g, "52s")
		config := g.Configz()
		assert.EqualValues(t, 999, config["podPidsLimit"])
		assert.EqualValues(t, 58, config["maxPods"])
		assert.Contains(t, fmt.Sprint(config["registerWithTaints"]), "nodeboot/degraded")
		assert.Contains(t, g.Sh("cat /proc/$(systemctl show -P MainPID kubelet)/cmdline"), "--node-labels=pool=db")
	}

	g.Step("a first boot heals itself, and with onFailure: taint says so to the cluster", func(t *testing.T) {
		assertRunsWithTheRest(t)
		g.WaitUntil("systemctl -q is-failed nodeboot-verify")
		verdict := strings.TrimSuffix(manual.Example(t, "failures.md", "verdict:"), "...\n")
		assert.Regexp(t, regexp.QuoteMeta(verdict)+".*/etc/missing", g.Console())
		assert.LessOrEqual(t, strings.Count(g.Console(), "waiting for kubelet.config"), 1)
		log := g.Sh("journalctl -b -q -o short-monotonic -t nodeboot")
		assert.Contains(t, log, "tlsCertFile is withheld")
		t.Log(g.Sh("journalctl -b -q -o short-monotonic -u kubelet -u nodeboot-heal | grep -E 'Started kubelet.service|Main process|without:'"))
	})

	g.Step("the finding outlives a reboot", func(t *testing.T) {
		g.Reboot()
		assertRunsWithTheRest(t)
		assert.Equal(t, 1, g.Starts("kubelet.service"))
	})

	g.Step("apply takes the taint away along with the fault, and is logged", func(t *testing.T) {
		g.Apply(guest.Document("onFailure: continue\nkubelet: {config: {tlsCertFile: null, tlsPrivateKeyFile: null}}"))
		assert.NotContains(t, fmt.Sprint(g.Configz()["registerWithTaints"]), "nodeboot/degraded")
		assert.False(t, g.Exists("/var/lib/nodeboot/withheld.json"))
		assert.Regexp(t, "made a change: .*local.yaml.*restart kubelet.service", g.Sh("journalctl -b -q -o cat -t nodeboot"))
	})

	g.Step("with onFailure: continue, a restart after an edit heals with no taint", func(t *testing.T) {
		g.WriteFile(edited, guest.Document("kubelet: {config: {systemReserved: {memory: 900Gi}}}"))
		g.Sh("systemctl restart kubelet")
		g.WaitUntil("journalctl -b -q -u kubelet | grep -q 'Scheduled restart'")
		assert.Equal(t, "fail", g.Verify().Check("kubelet.config").Status)
		g.WaitUntil("test -e /var/lib/nodeboot/withheld.json && ! systemctl -q is-active nodeboot-heal")
		assertGracePeriod(t, g, "52s")
		assert.EqualValues(t, 999, g.Configz()["podPidsLimit"])
		assert.NotContains(t, fmt.Sprint(g.Configz()["registerWithTaints"]), "nodeboot/degraded")
		assert.Regexp(t, "^"+edited+`:3: kubelet.config.systemReserved.memory is withheld[^\n]*$`, g.Verify().Check("kubelet.config").Message)
	})

	g.Step("a kubelet that is not joined loses nothing", func(t *testing.T) {
		g.Sh("rm " + edited + "; mv /var/lib/kubelet/config.yaml /root; systemctl restart kubelet")
		g.WaitUntil("test $(systemctl show -P NRestarts kubelet) -ge 2")
		assert.Equal(t, "pending", g.Verify().Check("kubelet.config").Status)
		g.Sh("mv /root/config.yaml /var/lib/kubelet")
		assertGracePeriod(t, g, "52s")
		assert.EqualValues(t, 999, g.Configz()["podPidsLimit"])
		assert.False(t, g.Exists("/var/lib/nodeboot/withheld.json"))
	})

	g.Step("onFailure: stop holds the kubelet back until the fault is mended", func(t *testing.T) {
		g.Apply(guest.Document("onFailure: stop\nkubelet: {config: {tlsCertFile: null, tlsPrivateKeyFile: null}}"))
		g.WriteFile(edited, guest.Document("kubelet: {config: {maxPod: 9}}"))
		assert.NotZero(t, g.Run("systemctl restart kubelet").Code)
		g.WaitUntil("test $(systemctl show -P NRestarts kubelet) -ge 1")
		assert.Zero(t, g.MainPID("kubelet"))
		assert.Regexp(t, "held back.*"+edited+":3", g.Verify().Check("kubelet.config").Message)
		g.Sh("rm " + edited)
		assertGracePeriod(t, g, "52s")
	})
}

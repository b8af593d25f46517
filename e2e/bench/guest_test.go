//go:build bench

package bench

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodeboot/nodeboot/e2e/guest"
)

// shellLines is what operators run today. Its drop-ins sort first, so that they do not undo nodeboot's.
const shellLines = `kubelet --version >/dev/null
mkdir -p /etc/systemd/system/containerd.service.d /etc/systemd/logind.conf.d
printf '[Service]\nLimitNOFILE=1048576\n' >/etc/systemd/system/containerd.service.d/00-shell.conf
printf '[Login]\nInhibitDelayMaxSec=45\n' >/etc/systemd/logind.conf.d/00-shell.conf
systemctl daemon-reload
systemctl kill --signal=HUP systemd-logind`

// rounds is this many because one daemon-reload can take half as long again as the next.
const rounds = 15

// TestInAGuest holds the ratio of two times to a target. It is a test only because the harness takes a *testing.T.
func TestInAGuest(t *testing.T) {
	g := guest.Boot(t, guest.Options{Files: guest.Files{
		// Stated, or the default would give way to the shell lines' drop-in.
		"/etc/nodeboot/conf.d/image.yaml": guest.Text(guest.Document("containerd: {limits: {nofile: high}}")),

		"/root/0.yaml": guest.Text(guest.Document("containerd: {limits: {nofile: 65536}}\nshutdown: {gracePeriod: 60s}")),
		"/root/1.yaml": guest.Text(guest.Document("containerd: {limits: {nofile: 131072}}\nshutdown: {gracePeriod: 90s}")),
	}})
	// As at boot, on a baked image.
	g.Sh("systemctl stop kubelet containerd; nodeboot apply --root /; nodeboot boot --source none")

	for _, c := range []struct {
		name, command, against string
		reloads                int // in each round, by the two together
		target                 float64
	}{
		{"boot, nothing to change", "nodeboot boot --source none", shellLines, 1, 0.10},
		{"prestart, nothing to change", "rm -f /run/nodeboot/kubelet.env; nodeboot prestart", "kubelet --version", 0, 0.5},
		{"boot, new limit and periods", "nodeboot boot --source file:/root/$((i % 2)).yaml", shellLines, 2, 1},
	} {
		before := g.DaemonReloads()
		// The pauses keep what logind and the journal do after one command out of the next one's time.
		g.WriteFile("/root/bench", fmt.Sprintf(`set -e
for i in $(seq %d); do
	sleep 0.5; printf '%%s ' $EPOCHREALTIME; { %s; } >/dev/null; printf '%%s ' $EPOCHREALTIME
	sleep 0.5; printf '%%s ' $EPOCHREALTIME; { %s; } >/dev/null 2>&1; echo $EPOCHREALTIME
done`, rounds, c.against, c.command))
		var ours, theirs, ratios []float64
		for line := range strings.Lines(g.Sh("bash /root/bench")) {
			var theirStart, theirEnd, start, end float64
			_, err := fmt.Sscan(line, &theirStart, &theirEnd, &start, &end)
			require.NoError(t, err)
			theirs, ours, ratios = append(theirs, theirEnd-theirStart), append(ours, end-start), append(ratios, (end-start)/(theirEnd-theirStart))
		}
		assert.Equal(t, rounds*c.reloads, g.DaemonReloads()-before, c.name)
		t.Logf("%-28s ratio %.2f (%.0f ms against %.0f ms)", c.name, median(ratios), 1000*median(ours), 1000*median(theirs))
		assert.LessOrEqual(t, median(ratios), c.target, c.name)
	}
}

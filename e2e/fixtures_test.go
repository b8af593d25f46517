//go:build e2e

package e2e

import (
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/nodeboot/nodeboot/e2e/guest"
)

const (
	containerdUnit = "/usr/lib/systemd/system/containerd.service"
	vendorLogind   = "/usr/lib/systemd/logind.conf.d/unattended-upgrades-logind-maxdelay.conf"

	// drained exists once slowToStop's hook has finished. A marker written on TERM
	// would prove nothing, since systemd sends that with no lock held.
	drained = guest.PodDir + "/drained"
)

// slowToStop is a pod with a 10-second preStop hook.
var slowToStop = guest.Pod{Name: "db", PreStop: "sleep 10; echo done >/out/drained"}

// faultyNode has the two faults that nodeboot is for: containerd's unit has no
// LimitNOFILE line, and a vendor's file holds logind at 30s.
func faultyNode(t *testing.T, suite guest.Suite) guest.Files {
	t.Helper()
	unit := guest.ImageFile(t, suite, containerdUnit)
	return guest.Files{
		containerdUnit: guest.Text(regexp.MustCompile(`(?m)^LimitNOFILE=.*\n`).ReplaceAllString(unit, "")),
		vendorLogind:   guest.Text("[Login]\nInhibitDelayMaxSec=30\n"),
	}
}

// assertGracePeriod checks the running kubelet's period, and that it holds its
// lock unless that period is "0s".
func assertGracePeriod(t *testing.T, g *guest.Guest, want string) {
	t.Helper()
	g.WaitKubelet()
	assert.Equal(t, want, g.Configz()["shutdownGracePeriod"])
	assert.Equal(t, want != "0s", g.KubeletHoldsLock(), "whether the kubelet holds its lock")
}

func assertVerifies(t *testing.T, g *guest.Guest) {
	t.Helper()
	verdict := g.Verify()
	for _, check := range verdict.Checks {
		assert.NotContains(t, []string{"fail", "pending"}, check.Status, "%s: %s", check.ID, check.Message)
	}
	assert.True(t, verdict.OK && verdict.Code == 0, "nodeboot verify: ok is %t, exit %d\n%s", verdict.OK, verdict.Code, verdict.Stderr)
}

// openFiles leaves a shell with 2,003, counting its standard streams.
const openFiles = `for fd in $(seq 100 2099); do eval "exec $fd</dev/null"; done`

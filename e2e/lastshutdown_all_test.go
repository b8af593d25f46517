//go:build e2e && e2e_all

package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/nodeboot/nodeboot/e2e/guest"
)

func TestTheOtherEndsOfABoot(t *testing.T) {
	t.Parallel()
	g := forgetfulNode(t, guest.Pod{Name: "quick", PreStop: "sleep 2"})
	after := func(t *testing.T, end func()) shutdownReport {
		lastShutdown(t, g)
		g.WaitPod("quick")
		g.WaitKubelet()
		end()
		g.PowerOn()
		return lastShutdown(t, g)
	}
	command := func(line string) func() {
		return func() {
			g.Sh("systemd-run -q --on-active=1 --timer-property=AccuracySec=1s " + line)
			g.WaitOff()
		}
	}

	g.Step("all pods in time", func(t *testing.T) {
		report := after(t, g.PowerOff)
		assert.Equal(t, "graceful", report.Verdict)
		assert.Equal(t, []string{"default/quick-node stopped"}, report.outcomes())
		assert.Equal(t, "pass", g.Verify().Check("shutdown.last").Status)
	})
	g.Step("a power cut, after a graceful shutdown has left its traces", func(t *testing.T) {
		assert.Equal(t, "crash", after(t, g.CutPower).Verdict)
	})
	g.Step("systemctl poweroff --force", func(t *testing.T) {
		report := after(t, command("systemctl poweroff --force"))
		assert.Equal(t, "bypassed", report.Verdict)
		assert.Contains(t, report.Cause, "forced")
	})
	g.Step("a shutdown that goes round logind", func(t *testing.T) {
		report := after(t, command("systemctl start --job-mode=replace-irreversibly poweroff.target"))
		assert.Equal(t, "bypassed", report.Verdict)
		assert.Equal(t, []string{"default/quick-node unknown"}, report.outcomes())
	})
}

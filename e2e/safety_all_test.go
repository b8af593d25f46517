//go:build e2e && e2e_all

package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodeboot/nodeboot/e2e/guest"
)

func TestEachObstacleIsNamed(t *testing.T) {
	t.Parallel()
	g := guest.Boot(t, guest.Options{SMBIOS: guest.SMBIOS{ProductName: "OpenStack Nova"}})
	g.WaitKubelet()
	g.Apply(everything(70))

	says := func(t *testing.T, id, status, text string) {
		t.Helper()
		check := g.Verify().Check(id)
		assert.Equal(t, status, check.Status, check.Message)
		assert.Contains(t, check.Message, text)
		assert.NotEmpty(t, check.Fix)
	}

	g.Step("the cloud's wait and a blocked power button", func(t *testing.T) {
		says(t, "shutdown.window", "warn", "OpenStack waits 60s")
		g.Sh("systemd-run --unit=blocker systemd-inhibit --who=backup --what=handle-power-key sleep 600")
		g.WaitUntil("systemd-inhibit --list | grep backup")
		says(t, "logind.power-key", "fail", `"backup"`)
		g.Sh("systemctl stop blocker")
	})

	g.Step("a shutdown lock blocks the button, unless logind is told to ignore it", func(t *testing.T) {
		g.Sh("systemd-run systemd-inhibit --who=upgrade --what=shutdown sleep 600")
		g.WaitUntil("systemd-inhibit --list | grep upgrade")
		says(t, "logind.power-key", "fail", `"upgrade"`)
		g.PressPowerButton()
		g.WaitUntil("journalctl -u systemd-logind | grep 'Refusing.*inhibited'")

		g.WriteFile("/run/systemd/logind.conf.d/key.conf", "[Login]\nPowerKeyIgnoreInhibited=yes\n")
		g.Sh("systemctl kill --signal=HUP systemd-logind")
		assert.Equal(t, "pass", g.Verify().Check("logind.power-key").Status)
		g.Reboot()
		g.WaitKubelet()
	})

	g.Step("a restart that would kill containers", func(t *testing.T) {
		g.WriteFile("/run/systemd/system/containerd.service.d/kill.conf", "[Service]\nKillMode=mixed\n")
		g.Sh("systemctl daemon-reload")
		assertRefused(t, g, "kill.conf:2.*KillMode=mixed")
		g.Sh("rm /run/systemd/system/containerd.service.d/kill.conf; systemctl daemon-reload")
	})

	g.Step("a value that the kernel refuses", func(t *testing.T) {
		outcome := g.TryApply(guest.Document("sysctls: {vm.swappiness: lots}"))
		assert.True(t, outcome.RolledBack, "%s", outcome)
		assertHas(t, g, 70)
	})

	g.Step("a bad change that waited for its restart is undone too", func(t *testing.T) {
		g.WriteFile("/etc/nodeboot/conf.d/bad.yaml", guest.Document("kubelet: {config: {authentication: {x509: {clientCAFile: /missing}}}}"))
		pid := g.MainPID("kubelet.service")
		require.Zero(t, g.Nodeboot("apply --no-restart").Code)
		assert.Equal(t, pid, g.MainPID("kubelet.service"))

		outcome := g.TryApply("")
		assert.True(t, outcome.RolledBack, "%s", outcome)
		assert.Contains(t, fmt.Sprint(outcome.Problems), "/missing")
		assertHas(t, g, 70)

		g.RestartKubelet() // the file is still in conf.d
		assertHas(t, g, 70)
		says(t, "files", "fail", "had to undo")
		g.Sh("rm /etc/nodeboot/conf.d/bad.yaml")
	})

	g.Step("logind stranded, masked and absent", func(t *testing.T) {
		// This systemd restarts a Type=dbus service that loses its name. Older ones leave it running.
		g.WriteFile("/run/systemd/system/systemd-logind.service.d/old.conf", "[Service]\nType=simple\n")
		g.Sh("systemctl daemon-reload; systemctl kill --signal=STOP systemd-logind; systemctl restart dbus")
		says(t, "logind.delay", "fail", "not on the bus")
		g.Sh("systemctl kill --signal=CONT systemd-logind; systemctl mask --runtime --now systemd-logind")
		says(t, "logind.delay", "fail", "masked")
		g.Sh("systemctl unmask --runtime systemd-logind; rm /lib/systemd/system/systemd-logind.service; systemctl daemon-reload")
		says(t, "logind.delay", "fail", "not installed")
	})
}

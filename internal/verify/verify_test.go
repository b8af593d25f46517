package verify_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodeboot/nodeboot/internal/agent"
	"github.com/nodeboot/nodeboot/internal/host"
	"github.com/nodeboot/nodeboot/internal/hosttest"
	"github.com/nodeboot/nodeboot/internal/systemd"
	"github.com/nodeboot/nodeboot/internal/unitfile"
	"github.com/nodeboot/nodeboot/internal/verify"
)

func TestEachFaultIsNamed(t *testing.T) {
	type node = *hosttest.Node
	silent := func(err error) func(node) { return func(n node) { n.LogindErr = err } }
	for _, row := range []struct {
		id     string
		status verify.Status
		says   string
		fault  func(node)
	}{
		{"files", verify.Fail, "edited by hand", func(n node) { n.Write(host.LogindDropIn, n.Root.Value(host.LogindDropIn)+"0\n") }},
		{"files", verify.Fail, "zz-nodeboot.conf is missing", func(n node) { _ = n.Root.Remove(host.LogindDropIn) }},
		{"files", verify.Fail, "format 2", func(n node) { n.Write("/var/lib/nodeboot/state.json", `{"version": 2}`) }},
		{"containerd.limits", verify.Fail, "4096:4096, not 1048576:1048576\ncontainerd.service was started before", func(n node) {
			n.Write("/proc/103/limits", "Max open files 4095 4096 files")
		}},
		{"containerd.limits", verify.Pending, "not running", func(n node) { n.Units[hosttest.Containerd].PID = 0 }},
		{"logind.delay", verify.Fail, "waits 5s, the kubelet needs 45s\nlogind has not read", func(n node) { n.Login.Delay = 5 * time.Second }},
		{"logind.delay", verify.Fail, "reads as no time", func(n node) { n.Login.Delay = unitfile.Forever }},
		{"logind.delay", verify.Fail, "not installed", silent(systemd.ErrLogindAbsent)},
		{"logind.delay", verify.Fail, "masked", silent(systemd.ErrLogindMasked)},
		{"logind.delay", verify.Fail, "does not answer", silent(systemd.ErrLogindHung)},
		{"logind.delay", verify.Fail, "not on the bus", silent(systemd.ErrLogindStranded)},
		{"logind.power-key", verify.Fail, "set by /etc/systemd/logind.conf", func(n node) {
			n.Login.PowerKey = "ignore"
			n.Write("/etc/systemd/logind.conf", "[Login]\nHandlePowerKey=ignore")
		}},
		{"logind.power-key", verify.Fail, `"backup" (PID 7) blocks`, func(n node) {
			n.Login.Inhibitors = append(n.Login.Inhibitors, systemd.Inhibitor{What: "sleep:shutdown", Who: "backup", Mode: "block", PID: 7})
		}},
		{"logind.power-key", verify.Warn, "/etc/acpi/events/powerbtn", func(n node) {
			n.Units["acpid.service"] = &systemd.Unit{PID: 7}
			n.Write("/etc/acpi/events/powerbtn", "event=button[ /]power\naction=/sbin/poweroff")
		}},
		{"kubelet.config", verify.Fail, "--feature-gates shadows", func(n node) {
			n.Write("/proc/104/cmdline", n.Root.Value("/proc/104/cmdline")+"\x00--feature-gates=NodeSwap=false")
		}},
		{"kubelet.config", verify.Fail, "without the planned arguments", func(n node) { n.Write("/proc/104/environ", "") }},
		{"kubelet.config", verify.Fail, "keeps exiting", func(n node) { n.Units[hosttest.Kubelet].PID, n.Units[hosttest.Kubelet].SubState = 0, "auto-restart" }},
		{"kubelet.inhibitor", verify.Pending, "not taken its shutdown lock yet", func(n node) { n.Login.Inhibitors = nil }},
		{"kubelet.inhibitor", verify.Fail, "holds no shutdown lock", func(n node) { n.Login.Inhibitors[0].PID = 7; time.Sleep(time.Hour) }},
		{"kubelet.inhibitor", verify.Fail, "holds no shutdown lock", func(n node) { n.Login.Inhibitors[0].Mode = "block"; time.Sleep(time.Hour) }},
		{"shutdown.bypass", verify.Warn, `"reboot", "poweroff"`, func(n node) { n.Systemd.Version = 249 }},
		{"shutdown.bypass", verify.Warn, `"systemctl poweroff"`, func(n node) { n.Systemd.Version = 219 }},
		{"shutdown.window", verify.Warn, "GCE waits 30s", func(n node) { n.Write("/sys/class/dmi/id/product_name", "Google Compute Engine") }},
	} {
		t.Run(row.id+" "+row.says, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				document := hosttest.Header + "kubelet: {config: {featureGates: {NodeSwap: true}}}"
				n := hosttest.Boot(t, "kubeadm", map[string]string{agent.ConfDir + "/a.yaml": document})
				a := agent.Agent{Root: n.Root, Bus: n, Progress: func(string, ...any) {}}
				n.Prestart = func() { a.Prestart(t.Context()) }
				_, checks := a.Apply(t.Context(), agent.Request{})
				require.Contains(t, []verify.Status{verify.Pass, verify.Skip}, find(checks, row.id).Status)

				row.fault(n)
				check := find(a.Verify(t.Context(), 0), row.id)
				assert.Equal(t, row.status, check.Status)
				assert.Contains(t, check.Message, row.says)
				assert.NotEmpty(t, check.Fix)
			})
		})
	}
}

func TestAnUntouchedNodeShowsBothCauses(t *testing.T) {
	n := hosttest.Boot(t, "kubeadm", nil)
	checks := agent.Agent{Root: n.Root, Bus: n}.Verify(t.Context(), 0)
	assert.Equal(t, verify.Warn, find(checks, "files").Status)
	assert.Equal(t, "new containers get nofile 1024:524288, not 1048576:1048576\ncontainerd.service has no LimitNOFILE line", find(checks, "containerd.limits").Message)
	assert.Equal(t, "logind waits 30s, the kubelet needs 45s\nset by /usr/lib/systemd/logind.conf.d/unattended-upgrades-logind-maxdelay.conf", find(checks, "logind.delay").Message)
}

func TestAPowerKeyThatIgnoresLocksHeedsOnlyItsOwn(t *testing.T) {
	n := hosttest.Boot(t, "kubeadm", map[string]string{"/etc/systemd/logind.conf": "[Login]\nPowerKeyIgnoreInhibited=yes"})
	for what, want := range map[string]verify.Status{"shutdown": verify.Pass, "handle-power-key": verify.Fail} {
		n.Login.Inhibitors = []systemd.Inhibitor{{What: what, Mode: "block"}}
		assert.Equal(t, want, find(agent.Agent{Root: n.Root, Bus: n}.Verify(t.Context(), 0), "logind.power-key").Status, what)
	}
}

func TestWhatHoldsUpAnActionIsNoFaultOfTheFiles(t *testing.T) {
	n := hosttest.Boot(t, "kubeadm", nil)
	n.LogindErr = systemd.ErrLogindHung
	assert.Equal(t, verify.Warn, find(agent.Agent{Root: n.Root, Bus: n}.Verify(t.Context(), 0), "files").Status)
}

func find(checks []verify.Check, id string) verify.Check {
	for _, c := range checks {
		if c.ID == id {
			return c
		}
	}
	return verify.Check{}
}

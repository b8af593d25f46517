package agent_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodeboot/nodeboot/internal/agent"
	"github.com/nodeboot/nodeboot/internal/check"
	"github.com/nodeboot/nodeboot/internal/diag"
	"github.com/nodeboot/nodeboot/internal/host"
	"github.com/nodeboot/nodeboot/internal/hosttest"
	"github.com/nodeboot/nodeboot/internal/layout"
	"github.com/nodeboot/nodeboot/internal/state"
	"github.com/nodeboot/nodeboot/internal/systemd"
)

const fatal = "kubelet: {args: ['--node-labels=pool=db'], config: {clusterDomain: " + hosttest.Poison + ", podPidsLimit: 9, containerLogMaxFiles: 7, maxPods: 58}}\n"

// crashing starts the kubelet on a document, and once more as systemd does after an exit.
func (n liveNode) crashing(body string) {
	n.apply(agent.Request{})
	n.Write(agent.ConfDir+"/a.yaml", hosttest.Header+body)
	n.restartKubelet()
	require.Empty(n.t, n.Spawned, "a first start is not watched")
	require.NoError(n.t, os.Chtimes(n.Dir+"/run/nodeboot/started", time.Now(), time.Now()))
	n.Units[hosttest.Kubelet].Restarts = 1
	n.restartKubelet()
	n.Units[hosttest.Kubelet].Restarts = 0
}

func TestAKubeletIsHealedAndTheFindingLastsUntilTheSettingChanges(t *testing.T) {
	onNode(t, nil, func(t *testing.T, n liveNode) {
		n.crashing(fatal)
		require.Equal(t, []string{agent.HealUnit}, n.Spawned)
		require.Empty(t, n.Heal(t.Context()).Problems)

		assertHealed := func() {
			assert.Regexp(t, `(?s)containerLogMaxFiles: 7.*maxPods: 58.*podPidsLimit: 9.*shutdownGracePeriod: 45s`, n.Running())
			assert.NotContains(t, n.Running(), hosttest.Poison)
			assert.Contains(t, n.Read(layout.EnvFile), "pool=db")
			got := n.check("kubelet.config")
			assert.Equal(t, check.Fail, got.Status)
			assert.Regexp(t, `runs with all .* but these: .*/a.yaml:3: kubelet.config.clusterDomain is withheld.*found poison`, got.Verdict)
			assert.Equal(t, check.Pass, n.check("files").Status)
		}
		assertHealed()
		assert.Contains(t, n.Logged[len(n.Logged)-1], "clusterDomain is withheld")

		require.NoError(t, os.RemoveAll(n.Dir+"/run")) // as a reboot does
		n.restartKubelet()
		assertHealed()

		assert.True(t, n.try(agent.Request{}).RolledBack, "apply tries the setting again")
		assert.Regexp(t, "^undid a change .*found poison", n.Logged[len(n.Logged)-1])
		assertHealed()

		n.Write(agent.ConfDir+"/a.yaml", hosttest.Header+strings.Replace(fatal, hosttest.Poison, "mended", 1))
		n.restartKubelet()
		assert.Contains(t, n.Running(), "clusterDomain: mended")
		assert.False(t, n.Has(state.WithheldPath))
	})
}

func TestAFindingIsDroppedWithItsKubelet(t *testing.T) {
	onNode(t, nil, func(t *testing.T, n liveNode) {
		n.crashing(fatal)
		n.Heal(t.Context())
		require.True(t, n.Has(state.WithheldPath))
		n.Version = 31
		n.Agent.Prestart(t.Context())
		assert.False(t, n.Has(state.WithheldPath))
		assert.Contains(t, n.Read(settingsFile), hosttest.Poison)
	})
}

func TestAKubeletThatFailsForItsOwnReasonsLosesNothing(t *testing.T) {
	const sound = "kubelet: {config: {podPidsLimit: 9, containerLogMaxFiles: 7}}"
	for name, runtimeState := range map[string]string{"its runtime is down": "inactive", "no one knows why": "active"} {
		onNode(t, nil, func(t *testing.T, n liveNode) {
			n.crashing(sound)
			n.Broken, n.Units[hosttest.Containerd].ActiveState = true, runtimeState
			n.restartKubelet()
			n.Calls = nil
			require.Empty(t, n.Heal(t.Context()).Problems, name)
			assert.Equal(t, runtimeState == "active", len(n.Calls) > 0, name)
			assert.Regexp(t, `(?s)containerLogMaxFiles: 7.*podPidsLimit: 9`, n.Read(settingsFile), name)
			assert.False(t, n.Has(state.WithheldPath), name)

			n.Calls = nil
			n.Heal(t.Context())
			assert.Empty(t, n.Calls, "the same failure is not searched twice")
		})
	}
}

func TestOnFailure(t *testing.T) {
	const theirs = "kubelet: {config: {registerWithTaints: [{key: db, effect: NoSchedule}]}}\n"
	for name, row := range map[string]struct {
		arrange  func(tree)
		degraded bool
	}{
		"all is well":      {func(n tree) { n.boot(theirs) }, false},
		"a bad key":        {func(n tree) { n.boot(theirs + "sysctl: {}") }, true},
		"a later edit":     {func(n tree) { n.boot(theirs); n.Write(agent.ConfDir+"/b.yaml", "[") }, true},
		"another concern":  {func(n tree) { n.loop("/etc/sysctl.d/loop.conf"); n.boot(theirs) }, true},
		"mended by a boot": {func(n tree) { n.boot("sysctl: {}"); n.boot(theirs) }, false},
		"mended by an edit": {func(n tree) {
			n.Write(agent.ConfDir+"/b.yaml", "[")
			n.boot(theirs)
			n.Write(agent.ConfDir+"/b.yaml", "")
		}, false},
		"lost user-data":     {func(n tree) { n.boot(theirs); n.Write(state.InstancePath, ""); n.Write(state.InstanceSpare, "") }, true},
		"a harmless outage":  {func(n tree) { n.boot(theirs); n.outage() }, false},
		"an outage at first": {func(n tree) { n.Write(agent.ConfDir+"/b.yaml", hosttest.Header+theirs); n.outage() }, true},
	} {
		for _, policy := range []string{"continue", "taint", "stop"} {
			n := onTree(t, "kubeadm")
			n.Write(agent.ConfDir+"/a.yaml", hosttest.Header+"onFailure: "+policy)
			row.arrange(n)
			given := n.start()
			assert.Contains(t, given, "key: db", name)
			assert.Equal(t, row.degraded && policy == "taint", strings.Contains(given, "nodeboot/degraded"), "%s, %s", name, policy)
			assert.Equal(t, row.degraded && policy == "stop", n.Agent.Prestart(t.Context()).HoldsKubeletBack(), "%s, %s", name, policy)
			assert.Equal(t, policy == "stop", strings.Contains(n.Read(host.UnitDropIn(hosttest.Kubelet)), "ExecStartPre=/usr/bin/nodeboot prestart --hold\n"))
		}
	}
}

func (n tree) outage() {
	n.Boot(n.t.Context(), agent.BootRequest{Source: "file:/gone", FetchTimeout: time.Second})
}

func TestAnExitOfRKE2sKubeletIsSeenInItsLog(t *testing.T) {
	const (
		unit = "rke2-agent.service"
		log  = "/var/lib/rancher/rke2/agent/logs/kubelet.log"
	)
	onDistribution(t, "rke2", 33, []string{unit}, func(t *testing.T, n liveNode) {
		n.Write(log, "E1231 23:00:00.000000   7 run.go:72] \"command failed\" err=\"long ago\"\n")
		n.apply(agent.Request{})
		n.Fault = func(string) error {
			if strings.Contains(n.Read("/var/lib/rancher/rke2/agent/etc/kubelet.conf.d/"+host.OwnName), hosttest.Poison) {
				n.Write(log, time.Now().Add(time.Second).Format("E0102 15:04:05.000000")+"   9 run.go:72] \"command failed\" err=\"bad domain\"\n")
			} else {
				n.Write(log, "")
			}
			return nil
		}
		outcome := n.try(given("a.yaml", poisoned))
		assert.True(t, outcome.RolledBack)
		assert.Contains(t, outcome.Problems.AtLeast(diag.Failure)[0].Message, "bad domain")

		n.Write(agent.ConfDir+"/b.yaml", hosttest.Header+fatal)
		n.Agent.Prestart(t.Context())
		assert.Equal(t, []string{agent.HealUnit}, n.Spawned, "its first run is watched, since it has no second prestart")
		require.NoError(t, n.Restart(t.Context(), unit))
		require.Empty(t, n.Heal(t.Context()).Problems)
		assert.Regexp(t, "clusterDomain is withheld.*bad domain", n.check("kubelet.config").Message)
	})
}

func TestNewLabelsOnARegisteredNodeGetAWarning(t *testing.T) {
	onNode(t, map[string]string{"/etc/kubernetes/kubelet.conf": ""}, func(t *testing.T, n liveNode) {
		req := given("a.yaml", identity)
		assert.Regexp(t, `(?s)kubectl label node NAME pool=db.*kubectl taint node NAME db`, fmt.Sprint(n.apply(req).Problems))
		assert.Empty(t, n.apply(req).Problems)
	})
}

func TestApplyWaitsForARestartThatIsUnderWay(t *testing.T) {
	onNode(t, nil, func(t *testing.T, n liveNode) {
		unit := n.Units[hosttest.Kubelet]
		running := *unit
		unit.PID, unit.ActiveState = 0, "activating"
		time.AfterFunc(3*time.Second, func() { *unit = running })
		assert.Contains(t, n.apply(agent.Request{}).Restarted, hosttest.Kubelet)
	})
}

func TestAnUndoIsNotHeldBack(t *testing.T) {
	onNode(t, map[string]string{agent.ConfDir + "/a.yaml": hosttest.Header + "onFailure: stop"}, func(t *testing.T, n liveNode) {
		n.apply(agent.Request{})
		n.Write(agent.ConfDir+"/b.yaml", hosttest.Header+poisoned)
		require.True(t, n.try(agent.Request{}).RolledBack)
		assert.False(t, n.Agent.Prestart(t.Context()).HoldsKubeletBack())
	})
}

// A kubelet in a trial can look well for the seconds until it exits.
func TestVerifyFailsDuringASearch(t *testing.T) {
	onNode(t, nil, func(t *testing.T, n liveNode) {
		n.apply(agent.Request{})
		n.Write(state.TrialPath, "{}")
		assert.Equal(t, check.Pass, n.check("files").Status, "a killed healer's trial does not count")

		n.Units[agent.HealUnit] = &systemd.Unit{Name: agent.HealUnit, PID: 7, ActiveState: "active"}
		got := n.check("files")
		assert.Equal(t, check.Fail, got.Status)
		assert.False(t, got.Final, "verify --wait waits for the finding")

		require.NoError(t, n.Node.Root.Remove(state.TrialPath))
		assert.Equal(t, check.Pass, n.check("files").Status, "a healer that only watches changes nothing")
	})
}

func TestVerifySeesAFileThatIsWrittenWhileItLooks(t *testing.T) {
	onNode(t, nil, func(t *testing.T, n liveNode) {
		n.apply(agent.Request{})
		n.restartKubelet()
		require.Equal(t, check.Pass, n.check("kubelet.config").Status)

		n.Agent.Root = n.Node.Root.Guarded(func(_, path string) error {
			if !strings.HasSuffix(path, settingsFile) {
				return nil
			}
			time.Sleep(time.Second)
			return os.Chtimes(n.Dir+settingsFile, time.Now(), time.Now())
		})
		assert.Contains(t, n.check("kubelet.config").Message, "started before "+settingsFile)
	})
}

package agent_test

import (
	"context"
	"maps"
	"os"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodeboot/nodeboot/internal/agent"
	"github.com/nodeboot/nodeboot/internal/agent/agenttest"
	"github.com/nodeboot/nodeboot/internal/diag"
	"github.com/nodeboot/nodeboot/internal/engine/check"
	"github.com/nodeboot/nodeboot/internal/engine/state"
	"github.com/nodeboot/nodeboot/internal/host"
	"github.com/nodeboot/nodeboot/internal/host/hosttest"
	"github.com/nodeboot/nodeboot/internal/input"
	"github.com/nodeboot/nodeboot/internal/input/userdata"
	"github.com/nodeboot/nodeboot/internal/layout"
	"github.com/nodeboot/nodeboot/internal/service"
	"github.com/nodeboot/nodeboot/internal/setting"
	"github.com/nodeboot/nodeboot/internal/systemd"
)

const (
	poisoned     = "kubelet: {config: {clusterDomain: " + hosttest.Poison + "}}"
	settingsFile = "/etc/kubernetes/kubelet.conf.d/zz-nodeboot.conf"
)

// liveNode is a fake kubeadm node, and an agent on it.
type liveNode struct {
	*hosttest.Node
	agent.Agent
	t *testing.T
}

// onNode runs a story on a fake clock, so that its waits take no time.
func onNode(t *testing.T, files map[string]string, story func(*testing.T, liveNode)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		n := hosttest.Boot(t, "kubeadm", files)
		a := agent.Agent{Concerns: setting.All(), Root: n.Root, Target: host.Booted, Bus: n, Progress: func(string, ...any) {}}
		n.Prestart = func() { a.Prestart(t.Context(), service.Kubelet()) }
		story(t, liveNode{n, a, t})
	})
}

func given(name, body string) agent.Request {
	return agent.Request{Files: []userdata.Input{{Name: name, Data: []byte(hosttest.Header + body)}}}
}

func (n liveNode) try(req agent.Request) agent.Outcome {
	ctx, cancel := context.WithTimeout(n.t.Context(), 5*time.Minute)
	defer cancel()
	n.Calls = nil
	outcome, _ := n.Apply(ctx, req)
	return outcome
}

func (n liveNode) apply(req agent.Request) agent.Outcome {
	n.t.Helper()
	outcome := n.try(req)
	require.Empty(n.t, outcome.Problems.AtLeast(diag.Failure))
	return outcome
}

func (n liveNode) check(id string) check.Result {
	for _, c := range n.Verify(n.t.Context(), 0).Checks {
		if c.ID == id {
			return c
		}
	}
	return check.Result{}
}

func (n liveNode) restartKubelet() { require.NoError(n.t, n.Restart(n.t.Context(), hosttest.Kubelet)) }

func errorIDs(o agent.Outcome) []string {
	var ids []string
	for _, p := range o.Problems.AtLeast(diag.Failure) {
		ids = append(ids, p.ID)
	}
	return ids
}

func TestApplyDoesOnlyWhatLiveStateNeeds(t *testing.T) {
	onNode(t, nil, func(t *testing.T, n liveNode) {
		n.apply(agent.Request{})
		assert.Equal(t, []string{"reload", "reread logind", "restart containerd.service", "restart kubelet.service"}, n.Calls)

		files := n.Files("/etc", "/var")
		assert.False(t, n.apply(agent.Request{}).Plan.Changed())
		assert.Empty(t, n.Calls)
		assert.Equal(t, files, n.Files("/etc", "/var"))

		n.apply(given("a.yaml", "kubelet: {config: {maxPods: 7}}"))
		assert.Equal(t, []string{"restart kubelet.service"}, n.Calls)

		n.Login.Inhibitors[0].PID++ // another program that calls itself kubelet
		assert.Empty(t, n.apply(agent.Request{}).Plan.Changes)
		assert.Equal(t, []string{"restart kubelet.service"}, n.Calls)

		n.Login.Delay = 5 * time.Second
		n.apply(agent.Request{})
		assert.Equal(t, []string{"reread logind"}, n.Calls)
	})
}

func TestPinningThePackagedLimitRestartsNothing(t *testing.T) {
	unit := "[Service]\nExecStart=/usr/bin/containerd\nLimitNOFILE=65536\n"
	onNode(t, map[string]string{"/usr/lib/systemd/system/containerd.service": unit}, func(t *testing.T, n liveNode) {
		assert.NotContains(t, n.apply(agent.Request{}).Restarted, hosttest.Containerd)
		assert.Contains(t, n.Read(host.UnitDropIn(hosttest.Containerd)), "LimitNOFILE=65536")

		// The drop-in is newer than containerd, and stays accounted for when prestart changes other files.
		time.Sleep(time.Minute)
		require.NoError(t, os.Chtimes(n.Dir+host.UnitDropIn(hosttest.Containerd), time.Now(), time.Now()))
		n.Write(input.ConfDir+"/a.yaml", hosttest.Header+"shutdown: {gracePeriod: 2m}")
		n.restartKubelet()
		assert.Equal(t, check.Pass, n.check("containerd.limits").Status)
	})
}

func TestAnOwedRestartIsRememberedWhenNothingElseShowsIt(t *testing.T) {
	onNode(t, nil, func(t *testing.T, n liveNode) {
		n.apply(given("a.yaml", "containerd: {limits: {nofile: '2048:1048576'}}"))
		req := given("a.yaml", "containerd: {limits: {nofile: '4096:1048576'}}")
		req.NoRestart = true
		assert.Empty(t, n.apply(req).Restarted)
		assert.Equal(t, check.Fail, n.check("containerd.limits").Status)

		assert.Equal(t, []string{hosttest.Containerd}, n.apply(agent.Request{}).Restarted)
		assert.Equal(t, check.Pass, n.check("containerd.limits").Status)
	})
}

func TestRefusalsChangeNothing(t *testing.T) {
	for id, arrange := range map[string]func(liveNode){
		"shutting-down": func(n liveNode) { n.Login.ShuttingDown = true },
		"logind-silent": func(n liveNode) { n.LogindErr = systemd.ErrLogindMasked },
		"kill-mode":     func(n liveNode) { n.Units[hosttest.Containerd].KillMode = "control-group" },
		"outranked":     func(n liveNode) { n.Write("/usr/lib/systemd/logind.conf.d/zzz.conf", "[Login]\nInhibitDelayMaxSec=9") },
		"restarts-docker": func(n liveNode) {
			n.Units[hosttest.Containerd].Dependents = []string{"docker.service"}
			n.Units["docker.service"] = &systemd.Unit{PID: 9}
		},
		"would-not-start": func(n liveNode) { n.Write("/etc/default/kubelet", "KUBELET_EXTRA_ARGS=--network-plugin=cni") },
		"no-metadata":     func(n liveNode) { n.Write(input.ConfDir+"/id.yaml", hosttest.Header+"node: {providerID: auto}") },
		"locked": func(n liveNode) {
			lock, err := n.Node.Root.TryLock()
			require.NoError(n.t, err)
			n.t.Cleanup(func() { _ = lock.Close() })
		},
	} {
		t.Run(id, func(t *testing.T) {
			onNode(t, nil, func(t *testing.T, n liveNode) {
				arrange(n)
				before := n.Files("/")
				assert.Equal(t, []string{id}, errorIDs(n.try(agent.Request{Force: true})))
				assert.Equal(t, before, n.Files("/"))
				assert.Empty(t, n.Calls)
			})
		})
	}
}

func TestASettingThatBreaksTheKubeletIsUndone(t *testing.T) {
	kernel := map[string]string{"/proc/sys/fs/nr_open": "1073741816"}
	for name, breakIt := range map[string]func(liveNode) agent.Outcome{
		"given with -f": func(n liveNode) agent.Outcome { return n.try(given("a.yaml", poisoned)) },
		"left in conf.d": func(n liveNode) agent.Outcome {
			n.Write(input.ConfDir+"/bad.yaml", hosttest.Header+poisoned)
			return n.try(agent.Request{})
		},
		"left in conf.d, beside a -f": func(n liveNode) agent.Outcome {
			n.Write(input.ConfDir+"/bad.yaml", hosttest.Header+poisoned)
			return n.try(given("a.yaml", "shutdown: {gracePeriod: 80s}"))
		},
		"left in conf.d by an earlier --no-restart, with a limit": func(n liveNode) agent.Outcome {
			n.Write(input.ConfDir+"/bad.yaml", hosttest.Header+poisoned+"\ncontainerd: {limits: {nofile: high, core: 0}}")
			n.Write(input.ConfDir+"/limit.yaml", hosttest.Header+"containerd: {limits: {nofile: 2000000}}")
			n.apply(agent.Request{NoRestart: true})
			return n.try(agent.Request{})
		},
		"written by an earlier --no-restart": func(n liveNode) agent.Outcome {
			req := given("a.yaml", poisoned)
			req.NoRestart = true
			n.apply(req)
			return n.try(agent.Request{})
		},
	} {
		t.Run(name, func(t *testing.T) {
			onNode(t, kernel, func(t *testing.T, n liveNode) {
				n.apply(given("a.yaml", "shutdown: {gracePeriod: 90s}"))
				running, local := n.Running(), n.Read(input.LocalFile)

				outcome := breakIt(n)
				assert.True(t, outcome.RolledBack)
				require.Equal(t, []string{"service-failed"}, errorIDs(outcome))
				assert.Contains(t, outcome.Problems.AtLeast(diag.Failure)[0].Message, "found poison")
				assert.Equal(t, running, n.Running())
				assert.Equal(t, local, n.Read(input.LocalFile))

				n.Write(input.ConfDir+"/other.yaml", hosttest.Header+"sysctls: {}")
				n.restartKubelet()
				assert.Equal(t, running, n.Running(), "a later start does not bring it back")
			})
		})
	}
}

func TestAnUndoBlamesOnlyTheFileThatChanged(t *testing.T) {
	onNode(t, nil, func(t *testing.T, n liveNode) {
		n.firstBoot("kubelet: {config: {maxPods: 58}}")
		n.startKubelet()
		n.edit(poisoned)
		require.True(t, n.try(agent.Request{}).RolledBack)
		assert.Equal(t, []string{edited}, slices.Collect(maps.Keys(state.Read(n.Node.Root).Undone)))
	})
}

func TestASlowKubeletKeepsTheChange(t *testing.T) {
	onNode(t, nil, func(t *testing.T, n liveNode) {
		n.Slow = true
		outcome := n.try(agent.Request{})
		assert.Equal(t, []string{"pending"}, errorIDs(outcome))
		assert.True(t, outcome.Kept)
		assert.Contains(t, n.Read(settingsFile), "45s")
	})
}

func TestAShutdownThatBeginsMeanwhileKeepsTheKubeletsLock(t *testing.T) {
	onNode(t, nil, func(t *testing.T, n liveNode) {
		n.Fault = func(call string) error {
			n.Login.ShuttingDown = call == "restart containerd.service"
			return nil
		}
		outcome := n.try(agent.Request{})
		assert.Equal(t, []string{"shutting-down"}, errorIDs(outcome))
		assert.Equal(t, []string{hosttest.Containerd}, outcome.Restarted)
	})
}

func TestAKubeletWaitsForItsStoppedRuntime(t *testing.T) {
	onNode(t, nil, func(t *testing.T, n liveNode) {
		n.Units[hosttest.Containerd].PID = 0
		assert.Empty(t, n.apply(agent.Request{}).Restarted)
		require.NoError(t, n.Restart(t.Context(), hosttest.Containerd))
		assert.Equal(t, []string{hosttest.Kubelet}, n.apply(agent.Request{}).Restarted)
	})
}

func TestAHookThatRevertKeptDoesNothing(t *testing.T) {
	onNode(t, map[string]string{"/etc/default/kubelet": "KUBELET_EXTRA_ARGS=--healthz-port=0"}, func(t *testing.T, n liveNode) {
		running, hook := n.Running(), host.UnitDropIn(hosttest.Kubelet)
		n.apply(agent.Request{})
		n.Write(hook, n.Read(hook)+"\nNice=1")
		assert.Empty(t, errorIDs(n.Revert(t.Context(), false)))
		assert.Equal(t, running, n.Running())
	})
}

func TestStoppedServicesStayStopped(t *testing.T) {
	onNode(t, nil, func(t *testing.T, n liveNode) {
		for _, unit := range n.Units {
			unit.PID, unit.ActiveState = 0, "inactive"
		}
		assert.Empty(t, n.apply(agent.Request{}).Restarted)
		assert.Equal(t, check.Pending, n.check("kubelet.inhibitor").Status)
	})
}

func TestLocalFileKeepsKeysFromOtherFilesUnlessTold(t *testing.T) {
	onNode(t, map[string]string{input.ConfDir + "/image.yaml": hosttest.Header + "kubelet: {config: {maxPods: 5}}"}, func(t *testing.T, n liveNode) {
		n.apply(given("/tmp/pods.yaml", "kubelet: {config: {maxPods: 7, podPidsLimit: 9}}"))
		n.apply(given("pods.yaml", "kubelet: {config: {maxPods: 8}}"))
		assert.Contains(t, n.check("files").Message, "kubelet.config.maxPods shadows 5 from /etc/nodeboot/conf.d/image.yaml:3")

		other := given("other.yaml", "shutdown: {gracePeriod: 50s}")
		outcome := n.try(other)
		require.Equal(t, []string{"drops-keys"}, errorIDs(outcome))
		assert.Contains(t, outcome.Problems[0].Message, "kubelet.config.maxPods, which came from pods.yaml")

		other.Replace = true
		n.apply(other)
		assert.Contains(t, n.Read(settingsFile), "maxPods: 5")
	})
}

func TestPrestartGetsPastTrouble(t *testing.T) {
	onNode(t, map[string]string{input.ConfDir + "/a.yaml": hosttest.Header + "kubelet: {config: {maxPods: 7}}"}, func(t *testing.T, n liveNode) {
		n.apply(agent.Request{})

		n.Write(input.ConfDir+"/a.yaml", hosttest.Header+"kubelet: [")
		n.restartKubelet()
		assert.Contains(t, n.Running(), "maxPods: 7", "a broken file gives way to its last applied copy")
		assert.Contains(t, n.check("files").Message, "a.yaml:3")

		n.Write(input.ConfDir+"/a.yaml", hosttest.Header+"kubelet: {args: [--protect-kernel-defaults, --max-pods=8]}")
		n.Write("/proc/sys/kernel/panic", "0")
		n.restartKubelet()
		assert.Contains(t, n.Running(), "maxPods: 8")
		assert.NotContains(t, n.Running(), "protectKernelDefaults", "the kubelet would exit on this kernel")

		n.Write(settingsFile, "{{ "+hosttest.Poison)
		n.restartKubelet()
		assert.Contains(t, n.Read(layout.EnvFile), "--config="+layout.MergedCopy, "an edited file is kept, but not used")
		assert.Equal(t, "{{ poison", n.Read(settingsFile))
		assert.Contains(t, n.Running(), "maxPods: 8")
	})
}

func TestRevertRestoresLiveState(t *testing.T) {
	kernel := map[string]string{"/proc/sys/vm/swappiness": "60", "/proc/sys/vm/max_map_count": "65530", "/proc/sys/fs/nr_open": "1048576"}
	onNode(t, kernel, func(t *testing.T, n liveNode) {
		running := n.Running()
		req := given("a.yaml", "containerd: {limits: {nofile: 2097152}}\nsysctls: {vm.swappiness: 1, vm.max_map_count: 262144}")
		n.apply(req)
		assert.Equal(t, "2097152", n.Read("/proc/sys/fs/nr_open"))
		assert.False(t, n.apply(req).Plan.Changed())

		n.Write("/proc/sys/vm/max_map_count", "99999")
		assert.Equal(t, "vm.max_map_count is 99999, not 262144", n.check("sysctls").Message)
		n.Write("/var/lib/kubelet/config.yaml", "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\nhealthzPort: 0\n")
		assert.Empty(t, errorIDs(n.Revert(t.Context(), false)))
		assert.Equal(t, running, n.Running())
		assert.Equal(t, map[string]string{"/proc/sys/vm/swappiness": "60", "/proc/sys/vm/max_map_count": "99999", "/proc/sys/fs/nr_open": "1048576"}, n.Files("/proc/sys"))
		assert.Contains(t, n.Read(agent.SetAside), "2097152")
	})
}

func TestAWaitForCRIEndsWithTheCommandsTime(t *testing.T) {
	agenttest.Run(t, nil, func(t *testing.T, n *agenttest.Node) {
		outcome := n.Try("containerd: {sandboxImage: registry.test/pause:1}")
		assert.Contains(t, agenttest.Problem(outcome, "pending").Message, "containerd.service to serve")
	})
}

package apply_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodeboot/nodeboot/internal/agent"
	"github.com/nodeboot/nodeboot/internal/apply"
	"github.com/nodeboot/nodeboot/internal/host"
	"github.com/nodeboot/nodeboot/internal/hosttest"
	"github.com/nodeboot/nodeboot/internal/rootfs"
	"github.com/nodeboot/nodeboot/internal/userdata"
)

// The step from one to the other creates, updates and removes files, sets a sysctl, and needs every action.
var (
	oldRequest = request("containerd: {limits: {nofile: 524288}}\nshutdown: {gracePeriod: 50s}")
	newRequest = request("containerd: {limits: {nofile: high}}\nshutdown: {gracePeriod: 70s}\nsysctls: {vm.swappiness: 1}")
)

func request(body string) agent.Request {
	return agent.Request{Files: []userdata.Input{{Name: "node.yaml", Data: []byte(hosttest.Header + body)}}}
}

// faultyDisk asks before each change whether it may go ahead.
type faultyDisk struct {
	root  rootfs.Root
	fault func(call string) error
}

func (d faultyDisk) do(op, name string, change func(string) error) error {
	if err := d.fault(op + " " + name); err != nil {
		return err
	}
	return change(name)
}

func (d faultyDisk) Keep(name string) error    { return d.do("keep", name, d.root.Keep) }
func (d faultyDisk) Commit(name string) error  { return d.do("commit", name, d.root.Commit) }
func (d faultyDisk) Remove(name string) error  { return d.do("remove", name, d.root.Remove) }
func (d faultyDisk) Restore(name string) error { return d.do("restore", name, d.root.Restore) }
func (d faultyDisk) Tidy(name string) error    { return d.do("tidy", name, d.root.Tidy) }

func (d faultyDisk) Mkdir(name string, mode fs.FileMode) error {
	return d.do("mkdir", name, func(name string) error { return d.root.Mkdir(name, mode) })
}

func (d faultyDisk) Stage(name string, data []byte, mode fs.FileMode) error {
	return d.do("stage", name, func(name string) error { return d.root.Stage(name, data, mode) })
}

func (d faultyDisk) SetValue(name, value string) error {
	return d.do("set", name, func(name string) error { return d.root.SetValue(name, value) })
}

type fixture struct {
	*hosttest.Node
	agent agent.Agent
}

func oldNode(t *testing.T) fixture {
	n := hosttest.Boot(t, "kubeadm", map[string]string{"/proc/sys/vm/swappiness": "60"})
	f := fixture{n, agent.Agent{Root: n.Root, Bus: n, Progress: func(string, ...any) {}}}
	n.Prestart = func() { f.agent.Prestart(t.Context()) }
	outcome, _ := f.agent.Apply(t.Context(), oldRequest)
	require.True(t, outcome.Kept, "%v", outcome.Problems)
	return f
}

// whole is all that anything reads: the files without nodeboot's side files, the kernel and the services.
func (f fixture) whole() string {
	files := f.Files("/etc", "/proc/sys")
	maps.DeleteFunc(files, func(path, _ string) bool { return strings.Contains(path, ".nodeboot-") })
	return fmt.Sprint(files, f.Running())
}

// change applies the new request, and lets fault decide each call, counted from 0.
func (f fixture) change(t *testing.T, fault func(i int, call string) error) (result apply.Result, calls []string) {
	lock, err := f.Root.TryLock()
	require.NoError(t, err)
	defer func() { f.Fault = nil; _ = lock.Close() }()
	live, err := host.ProbeLive(t.Context(), f.Root, f, host.Where{KubeletUnit: hosttest.Kubelet, RuntimeUnit: hosttest.Containerd})
	require.NoError(t, err)
	job := apply.Job{Plan: f.agent.Plan(t.Context(), newRequest).Plan, Live: live}
	f.Fault = func(call string) error {
		calls = append(calls, call)
		return fault(len(calls)-1, call)
	}
	target := apply.Target{Root: f.Root, Disk: faultyDisk{f.Root, f.Fault}, Services: f, Progress: f.agent.Progress}
	return target.Run(t.Context(), job), calls
}

// eachCall runs try once for each call of a faultless change, on a fresh node.
func eachCall(t *testing.T, try func(t *testing.T, f fixture, at int, wholeOld, wholeNew string)) {
	var (
		calls              []string
		wholeOld, wholeNew string
	)
	synctest.Test(t, func(t *testing.T) {
		f := oldNode(t)
		wholeOld = f.whole()
		_, calls = f.change(t, func(int, string) error { return nil })
		wholeNew = f.whole()
	})
	require.NotEqual(t, wholeOld, wholeNew)
	require.Subset(t, calls, []string{"set /proc/sys/vm/swappiness", "reload", "reread logind", "restart containerd.service", "restart kubelet.service"})
	for at, call := range calls {
		t.Run(call, func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) { try(t, oldNode(t), at, wholeOld, wholeNew) })
		})
	}
}

func TestAnyOneFailureEndsWhollyOldOrWhollyNew(t *testing.T) {
	eachCall(t, func(t *testing.T, f fixture, at int, wholeOld, wholeNew string) {
		result, _ := f.change(t, func(i int, _ string) error {
			if i == at {
				return syscall.ENOSPC
			}
			return nil
		})
		if result.Kept {
			assert.Equal(t, wholeNew, f.whole())
			assert.Empty(t, result.Problems)
		} else {
			assert.Equal(t, wholeOld, f.whole())
			assert.True(t, result.Problems.Failed())
		}
		assert.False(t, f.agent.Plan(t.Context(), agent.Request{}).Plan.Changed(), "nothing is left to do")
	})
}

func TestACrashAtAnyStepIsMendedByTheNextRun(t *testing.T) {
	eachCall(t, func(t *testing.T, f fixture, at int, wholeOld, wholeNew string) {
		// A dead process changes nothing more, so neither can its undo.
		f.change(t, func(i int, _ string) error {
			if i >= at {
				return errors.New("killed")
			}
			return nil
		})
		outcome, _ := f.agent.Apply(t.Context(), agent.Request{Force: true})
		require.False(t, outcome.Problems.Failed(), "%v", outcome.Problems)
		assert.Contains(t, []string{wholeOld, wholeNew}, f.whole())

		outcome, _ = f.agent.Apply(t.Context(), newRequest)
		require.False(t, outcome.Problems.Failed(), "%v", outcome.Problems)
		assert.Equal(t, wholeNew, f.whole())
	})
}

func TestRecoveryKeepsAnEditMadeSinceTheCrash(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, dead := oldNode(t), false
		f.change(t, func(_ int, call string) error {
			if dead = dead || call == "reload"; dead {
				return errors.New("killed")
			}
			return nil
		})
		f.Write(agent.LocalFile, "# mine")

		target := apply.Target{Root: f.Root, Disk: f.Root, Services: f, Progress: f.agent.Progress}
		assert.False(t, target.Recover(context.Background()).Failed())
		assert.Equal(t, "# mine", f.Root.Value(agent.LocalFile))
		assert.Contains(t, f.Root.Value(host.LogindDropIn), "InhibitDelayMaxSec=50")
	})
}

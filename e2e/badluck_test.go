//go:build e2e

package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/nodeboot/nodeboot/e2e/guest"
)

const hardened = `kubelet:
  args: [--root-dir=/data/kubelet]
  config: {address: 10.9.9.9, authentication: {anonymous: {enabled: false}}, seccompDefault: true, podPidsLimit: 999}
containerd:
  config: root = "/srv/containerd"
  registries: {"*": {mirrors: ["http://127.0.0.1:5001"], fallback: false}}
`

func TestBadLuckOnAGoodNode(t *testing.T) {
	t.Parallel()
	g := guest.Boot(t, guest.Options{Files: quickRestarts()})
	g.Sh(`ip address add 10.9.9.9/32 dev lo
		mkdir /data; truncate -s 1G /srv/data.img; mkfs.ext4 -q /srv/data.img; mount /srv/data.img /data
		systemctl stop kubelet containerd; mv /var/lib/containerd /srv`)
	g.Apply(guest.Document(hardened))
	g.Sh("systemctl start containerd kubelet")
	db := guest.Pod{Name: "db"}
	g.AddPod(db)
	survivor := g.WaitSurvivor(db)

	waitQuiet := func() {
		g.WaitUntil(`curl -sk https://10.9.9.9:10250/pods | grep -q Unauthorized
			systemd-inhibit --list | grep -q kubelet
			! systemctl -q is-active nodeboot-heal nodeboot-heal-runtime`)
	}
	assertUnharmed := func(t *testing.T) {
		waitQuiet()
		assert.Regexp(t, `^\S+ +\d+ +\d+ +10.9.9.9:10250 +\S+$`, g.Sh("ss -Hltn 'sport = 10250'"))
		assert.Regexp(t, "--root-dir=/data/kubelet.$", g.Sh("cat /proc/$(systemctl show -P MainPID kubelet)/cmdline"))
		assert.Regexp(t, "(?s)podPidsLimit: 999.*seccompDefault: true", g.ReadFile("/etc/kubernetes/kubelet.conf.d/zz-nodeboot.conf"))
		assert.Equal(t, survivor, g.WaitPod(db.Name))
	}
	failTwice := func() {
		g.Sh("systemctl restart kubelet || true")
		g.WaitUntil("test $(systemctl show -P NRestarts kubelet) -ge 2")
	}
	waitQuiet()
	g.Sh("test -e " + provenFile)

	g.Step("the kubelet waits for its address, and verify quotes it", func(t *testing.T) {
		g.Sh("ip address del 10.9.9.9/32 dev lo")
		failTwice()
		assert.Contains(t, g.Verify().Check("kubelet.config").Message, "cannot assign requested address")
		g.Sh("ip address add 10.9.9.9/32 dev lo")
		assertUnharmed(t)
		assert.False(t, g.Exists(findingsFile))
	})

	g.Step("with a busy port and settings that have never run, no trial touches a pod", func(t *testing.T) {
		g.Sh(`systemctl stop kubelet; rm ` + provenFile + `
			systemd-run -q -u squatter systemd-socket-activate -l 10.9.9.9:10250 --accept true`)
		g.AddPod(guest.Pod{Name: "late"})
		g.Sh("systemctl start kubelet")
		g.WaitUntil("journalctl -b -q -u nodeboot-heal | grep -q 'trying the kubelet without'")
		g.Sh("systemctl stop squatter")
		assertUnharmed(t)
		assert.Contains(t, g.ReadFile(fmt.Sprintf("/proc/%d/status", g.WaitPod("late").PID)), "Seccomp:\t2")
		assert.NotContains(t, g.Run("cat "+findingsFile).Stdout, "withheld")
		assert.Contains(t, g.Journal("kubelet"), "127.0.0.1:1/", "a kubelet has come up on trial")
		g.Sh("rm /etc/kubernetes/manifests/late.yaml")
	})

	g.Step("containerd goes back to its last good set, and no container is touched", func(t *testing.T) {
		g.WriteFile(editedFile, guest.Document(`containerd: {config: "plugins.'io.containerd.grpc.v1.cri' = {stream_idle_timeout = '4 hours', max_container_log_line_size = 9999}"}`))
		g.Sh("systemctl restart containerd || true")
		waitHealed(g, "rejected")
		assert.NotRegexp(t, "4 hours|9999", g.ReadFile("/etc/containerd/nodeboot.toml"))
		assert.Regexp(t, "what ran before is in use, because containerd failed.*4 hours", g.Verify().Check("files").Message)
		assert.False(t, g.Exists("/var/lib/containerd/io.containerd.metadata.v1.bolt"), "it never ran in its default root")
		g.Sh("rm " + editedFile)
		assertUnharmed(t)
	})

	g.Step("with nodeboot gone, both keep their last settings, and say so", func(t *testing.T) {
		g.Sh("mv /usr/bin/nodeboot /root; rm -r /run/nodeboot; systemctl restart containerd kubelet")
		assertUnharmed(t)
		assert.Contains(t, g.Journal("kubelet"), "nodeboot did not prepare this start")
		assert.Contains(t, g.Journal("containerd"), "Later edits of config.toml have no effect")
		g.Sh("mv /root/nodeboot /usr/bin")
	})

	if !everyStory {
		return
	}
	g.Step("kills blame nothing, even with settings that have never run", func(t *testing.T) {
		g.Sh("rm -f " + provenFile + "; systemctl restart kubelet")
		for range 3 {
			g.WaitUntil("test $(systemctl show -P MainPID kubelet) != 0")
			g.Sh("sleep 3; systemctl kill --kill-who=main --signal=KILL kubelet; sleep 1")
		}
		assertUnharmed(t)
		assert.False(t, g.Exists(findingsFile))
	})

	g.Step("the kubelet stays on a disk that is read-only for a while", func(t *testing.T) {
		g.Sh("systemctl stop kubelet; rm " + provenFile + "; mount -o remount,ro,bind /data; systemctl start kubelet")
		g.WaitUntil("grep -q cleared " + findingsFile)
		assert.False(t, g.Exists("/var/lib/kubelet/pods/"+g.Sh("ls /data/kubelet/pods | head -1")))
		g.Sh("mount -o remount,rw,bind /data; systemctl restart kubelet")
		assertUnharmed(t)
	})

	g.Step("a prestart that crashes costs no setting", func(t *testing.T) {
		g.Sh("mv /usr/bin/nodeboot /root; printf '#!/bin/sh\nkill -SEGV $$\n' >/usr/bin/nodeboot; chmod +x /usr/bin/nodeboot; systemctl restart kubelet")
		assertUnharmed(t)
		g.Sh("mv /root/nodeboot /usr/bin")
	})

	g.Step("a prestart that hangs costs no setting", func(t *testing.T) {
		// Reading a pipe that no one writes to is as endless as reading a dead disk.
		g.Sh("cd /var/lib/nodeboot; mv state.json /root; mkfifo state.json; journalctl -q -n0 --cursor-file /root/cursor")
		g.Sh("systemctl restart kubelet")
		g.Sh("mv /root/state.json /var/lib/nodeboot")
		assertUnharmed(t)
		assert.Contains(t, g.Sh("journalctl -q -u kubelet --cursor-file /root/cursor"), "nodeboot did not prepare this start")
	})
}

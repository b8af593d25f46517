//go:build e2e && e2e_all

package images

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodeboot/nodeboot/e2e/guest"
)

// leftovers make the base image one that has been a node before.
var leftovers = guest.Files{
	"/etc/nodeboot/local.yaml":                   guest.Text(guest.Document("containerd: {limits: {nofile: 1111}}")),
	"/var/lib/nodeboot/instance.json":            guest.Text(`{"version": 1}`),
	"/var/lib/nodeboot/deferred.json":            guest.Text(`{"version": 1}`),
	"/etc/systemd/logind.conf.d/99-kubelet.conf": guest.Text("[Login]\nInhibitDelayMaxSec=600\n"),
	"/var/lib/dbus/machine-id":                   guest.Text("0123456789abcdef0123456789abcdef\n"),
	"/var/lib/systemd/random-seed":               guest.Text("seed"),
}

func TestPackerBuildsAWorkingImage(t *testing.T) {
	t.Parallel()
	disk := buildImage(t)

	t.Run("what a clone must not inherit is gone", func(t *testing.T) {
		debugfs := func(request string) string {
			return sh(t, top, `PATH=$PATH:/usr/sbin debugfs -R "$1" "$2" 2>&1 | tail -n +2`, request, disk)
		}
		gone := []string{
			"/etc/ssh/ssh_host_ed25519_key", "/home/debian/.ssh/authorized_keys", "/root/.ssh/authorized_keys",
			"/var/lib/cloud/instance", "/var/lib/cloud/instances/packer-build", "/tmp/nodeboot",
		}
		for path := range leftovers {
			gone = append(gone, path)
		}
		for _, path := range gone {
			assert.Contains(t, debugfs("stat "+path), "File not found", path)
		}
		assert.Empty(t, debugfs("cat /etc/machine-id"))
		assert.NotRegexp(t, "[0-9a-f]{32}", debugfs("ls /var/log/journal"))

		for _, path := range []string{"/var/lib/nodeboot/state.json", "/var/cache/nodeboot/kubelet.json", "/etc/nodeboot/conf.d/pool.yaml"} {
			assert.Contains(t, debugfs("stat "+path), "Type: regular", path)
		}
	})

	g := guest.Boot(t, guest.Options{Suite: guest.Trixie, Disk: disk, CloudInit: true, Drives: seed("")})

	g.Step("with no user-data it needs no daemon-reload", func(t *testing.T) {
		assert.Equal(t, "active", g.Property("nodeboot", "ActiveState"), g.Journal("nodeboot"))
		assert.Equal(t, "32768:262144", g.StartPod(guest.Pod{Name: "web"}).Nofile)
		assert.True(t, g.KubeletHoldsLock())
		assert.Equal(t, 45*time.Second, g.LogindDelay())
		assert.Zero(t, g.DaemonReloads(), g.Journal("nodeboot"))
		assert.True(t, g.Exists("/etc/ssh/ssh_host_ed25519_key"), "the clone has a host key of its own")
	})

	g.Step("user-data reaches a pod, whose preStop hook finishes", func(t *testing.T) {
		g.CutPower()
		g.Options.Drives = seed(guest.Document("containerd: {limits: {nofile: {soft: 65536, hard: 524288}}}\nshutdown: {gracePeriod: 90s}"))
		g.Reimage()
		g.PowerOn()

		pod := guest.Pod{Name: "db", PreStop: "sleep 10; echo done >/out/drained"}
		assert.Equal(t, "65536:524288", g.StartPod(pod).Nofile, g.Journal("nodeboot"))
		assert.Equal(t, 90*time.Second, g.LogindDelay())
		assert.Positive(t, g.DaemonReloads(), "a reload is counted where there is one")
		verdict := g.Verify()
		assert.True(t, verdict.OK, verdict)
		g.PowerOff()
		assert.True(t, g.Exists(guest.PodDir+"/drained"))
	})
}

func seed(userData string) []guest.Drive {
	return []guest.Drive{{Label: "cidata", Files: map[string]string{"meta-data": "instance-id: clone\n", "user-data": userData}}}
}

// buildImage runs the qemu template, and returns its qcow2 as a raw disk.
func buildImage(t *testing.T) string {
	t.Helper()
	needBuilders(t)
	deb := snapshot(t).deb(t, "1.0.0")
	base := guest.NewBase(t, guest.Options{Suite: guest.Trixie, Files: leftovers.With(guest.Files{
		guest.NodebootPath:      guest.Absent(),
		"/etc/default/nodeboot": guest.Text("NODEBOOT_SOURCE=cloud-init\n"),
	})})

	dir := templates(t)
	// This Packer is older than plugins, and the cloud's source is never to be built here.
	sh(t, dir, `rm plugins.pkr.hcl ami.pkr.hcl; sed -i 's/"source.amazon-ebs.node", //' build.pkr.hcl; ./seed.sh seed; mkdir pool`)
	write(t, filepath.Join(dir, "pool/pool.yaml"), guest.Document("containerd: {limits: {nofile: {soft: 32768, hard: 262144}}}"))
	variables, err := json.Marshal(map[string]any{
		"package":             deb,
		"conf_dir":            "pool",
		"image_name":          "node",
		"ssh_username":        "debian",
		"base_image":          base.QCOW2,
		"base_image_checksum": "sha256:" + strings.Fields(sh(t, dir, `sha256sum "$1"`, base.QCOW2))[0],
		"accelerator":         "tcg",
		"qemu_args": [][]string{
			{"-kernel", base.Kernel}, {"-initrd", base.Initrd},
			// This initramfs has no CD driver, so the seed appears after cloud-init has decided whether to run.
			{"-append", guest.KernelArgs + " ci.di.policy=enabled"},
			{"-serial", "file:console.log"},
			{"-netdev", "user,id=user.0,restrict=on,hostfwd=tcp:127.0.0.1:{{ .SSHHostPort }}-:22"},
		},
	})
	require.NoError(t, err)
	write(t, filepath.Join(dir, "test.pkrvars.json"), string(variables))

	release := guest.Reserve(t)
	out, err := offline(t, dir, "timeout", "15m", "packer", "build", "-color=false", "-only=qemu.node", "-var-file=test.pkrvars.json", ".")
	release()
	t.Log(out)
	if err != nil {
		console, _ := try(t, dir, "tail -n 60 console.log")
		t.Fatalf("packer build: %v\n%s", err, console)
	}
	sh(t, dir, "qemu-img convert -f qcow2 -O raw output/node.qcow2 node.raw")
	return filepath.Join(dir, "node.raw")
}

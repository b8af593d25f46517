//go:build e2e && e2e_all

package e2e

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/nodeboot/nodeboot/e2e/guest"
)

// These tests hold the harness itself to account, in guests with no nodeboot.

var noNodeboot = guest.Files{guest.NodebootPath: guest.Absent()}

func TestHarnessSeesLimitsAndLocks(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct {
		suite           guest.Suite
		kubelet, nofile string
	}{
		{guest.Bookworm, "1.25", "1048576:1048576"},
		{guest.Trixie, "1.30", "1073741816:1073741816"},
		{guest.Forky, "1.34", "1024:524288"},
	} {
		t.Run(string(tc.suite), func(t *testing.T) {
			t.Parallel()
			g := guest.Boot(t, guest.Options{Suite: tc.suite, Kubelets: []string{tc.kubelet}, Files: noNodeboot.With(guest.Files{
				vendorLogind:            guest.Text("[Login]\nInhibitDelayMaxSec=30\n"),
				guest.KubeletConfigPath: guest.Text(guest.KubeletConfig + "shutdownGracePeriod: 45s\n"),
			})})
			g.WaitKubelet()
			assert.Equal(t, 30*time.Second, g.LogindDelay())
			assert.False(t, g.KubeletHoldsLock())

			before := g.Footprint()
			assert.Equal(t, before, g.Footprint())
			g.WriteFile("/etc/systemd/logind.conf.d/zz.conf", "[Login]\nInhibitDelayMaxSec=45\n")
			g.Sh("systemctl daemon-reload; systemctl kill -s HUP systemd-logind")
			g.RestartKubelet()
			assertGracePeriod(t, g, "45s")
			after := g.Footprint()
			assert.Len(t, after.Files, len(before.Files)+1)
			assert.NotEqual(t, before.PIDs, after.PIDs)
			assert.Equal(t, before.Reloads+1, after.Reloads)
			assert.Equal(t, 2, g.Starts("kubelet.service"))

			// nodeboot and the harness both go by these words to read the journal again.
			skipped := g.Run("cd /var/log/journal/*; head -c 100 system.journal >cut.journal; journalctl --quiet --lines=1; rm cut.journal")
			assert.Zero(t, skipped.Code)
			assert.Contains(t, skipped.Stderr, "ignoring file")

			assert.Equal(t, tc.nofile, g.StartPod(slowToStop).Nofile)
			g.PowerOff()
			assert.Equal(t, "done\n", g.ReadFile(drained))
		})
	}
}

func TestHarnessPlaysACloud(t *testing.T) {
	t.Parallel()
	const uuid = "ec2e1916-9099-7caf-fd21-012345abcdef"
	g := guest.Boot(t, guest.Options{
		Files:     noNodeboot.With(guest.Files{guest.KubeletWantsPath: guest.Absent()}),
		CloudInit: true,
		SMBIOS:    guest.SMBIOS{SysVendor: "Example, Inc.", ProductUUID: uuid},
		Drives: []guest.Drive{{Label: "config-2", Files: map[string]string{
			"openstack/latest/meta_data.json": `{"uuid": "first"}`,
			"openstack/latest/user_data":      "#cloud-config\nruncmd: ['echo hello from the ISO >/dev/console']\n",
		}}},
	})
	assert.Contains(t, g.Sh("cloud-init status"), "done")
	assert.Contains(t, g.Console(), "hello from the ISO")
	assert.Equal(t, "Example, Inc.\n"+uuid, g.Sh("cd /sys/class/dmi/id; cat sys_vendor product_uuid"))
	assert.Equal(t, guest.Result{Stdout: "out\n", Stderr: "err\n", Code: 3}, g.Run("echo out; echo err >&2; exit 3"))

	g.Sh("echo kept >/root/synced; sync")
	g.CutPower()
	assert.Equal(t, "kept\n", g.ReadFile("/root/synced"))
	disk := g.CloneDisk()
	g.Close()

	pair := guest.BootTogether(t,
		guest.Options{Disk: disk, CloudInit: true, Drives: []guest.Drive{{Label: "cidata", FAT: true, Files: map[string]string{
			"meta-data": "instance-id: second\n",
			"user-data": "#cloud-config\nruncmd: ['cp /root/synced /root/copied']\n",
		}}}},
		guest.Options{Disk: disk, Network: true, QEMUArgs: []string{"-nic", "user,restrict=on,model=virtio-net-pci"}},
	)
	assert.Equal(t, "kept\n", pair[0].ReadFile("/root/copied"))
	assert.False(t, pair[1].Exists("/root/copied"))
	pair[1].WaitUntil("ip -4 address | grep -F 10.0.2.15")
}

func TestHarnessBootsAQCOW2(t *testing.T) {
	t.Parallel()
	base := guest.NewBase(t, guest.Options{Files: noNodeboot.With(slowToStop.File())})
	g := guest.Boot(t, guest.Options{Disk: base.QCOW2})
	assert.Positive(t, g.WaitPod(slowToStop.Name).PID)
}

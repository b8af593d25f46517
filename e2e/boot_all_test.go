//go:build e2e && e2e_all

package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/nodeboot/nodeboot/e2e/guest"
	"github.com/nodeboot/nodeboot/internal/manual"
)

func TestFirstBoot(t *testing.T) {
	t.Parallel()
	g := firstBootStory(t)

	g.Step("after cloud-init clean, with gzip and write_files", func(t *testing.T) {
		const handler = "/var/lib/cloud/handlers/nodeboot_part_handler.py"
		g.Sh("test -e " + handler + "; cloud-init clean --logs; test ! -L " + handler)
		writesFile := manual.Example(t, "user-data.md", "#cloud-config")
		userData := pack(t, "--for openstack --compress always", guest.Document("containerd: {limits: {nofile: 41000}}"), writesFile, joinScript)
		g.Options.CloudInit, g.Options.Drives = true, []guest.Drive{configDrive("third", userData)}
		g.Reboot()

		assertCameUpWith(t, g, 41000, "45s")
		status := g.Run("cloud-init status --long")
		assert.Zero(t, status.Code, "%s", status)
		assertBootVerified(t, g, "cloud-init")
	})

	g.Step("an ISO config drive, and not cloud-init's stale copy", func(t *testing.T) {
		userData := pack(t, "--for openstack", bootDocument(43000, "53s"), joinScript)
		g.Options.CloudInit, g.Options.Drives = false, []guest.Drive{configDrive("iso", userData)}
		g.Reboot()

		assertCameUpWith(t, g, 43000, "53s")
		assertBootVerified(t, g, "configdrive")
		assert.NotContains(t, g.ReadFile("/proc/mounts"), "/dev/vdb")
	})
}

func TestBootFromAFATDrive(t *testing.T) {
	t.Parallel()
	g := guest.Boot(t, guest.Options{Files: bootImage(t), Drives: []guest.Drive{{Label: "CIDATA", FAT: true, Files: map[string]string{
		"meta-data": "instance-id: fat\n",
		"user-data": bootDocument(44000, "54s"),
	}}}})

	g.Step("the first pod has the user-data's settings", func(t *testing.T) {
		assertCameUpWith(t, g, 44000, "54s")
		assertBootVerified(t, g, "nocloud")
	})

	g.Step("a silent logind does not cost the other settings", func(t *testing.T) {
		g.WriteFile("/etc/nodeboot/local.yaml", bootDocument(47000, "58s")+"sysctls: {fs.inotify.max_user_instances: 4321}\n")
		g.Sh("systemctl kill --signal STOP systemd-logind")
		run := g.Run("systemctl restart nodeboot")
		g.Sh("systemctl kill --signal CONT systemd-logind")

		assert.NotZero(t, run.Code)
		assert.Contains(t, g.Verify().Check("boot").Message, "logind")
		assert.Equal(t, "47000", g.Property("containerd", "LimitNOFILE"))
		assert.Equal(t, "4321\n", g.ReadFile("/proc/sys/fs/inotify/max_user_instances"))
	})
}

// The control for the exit status of 0 in TestFirstBoot.
func TestCloudInitComplainsWithoutThePartHandler(t *testing.T) {
	t.Parallel()
	drive := configDrive("first", pack(t, "--for openstack", guest.Document("")))
	g := guest.Boot(t, guest.Options{
		Suite: guest.Trixie, CloudInit: true, Drives: []guest.Drive{drive},
		Files: guest.Files{guest.KubeletWantsPath: guest.Absent()},
	})
	status := g.Run("cloud-init status --wait --long")
	assert.Equal(t, 2, status.Code)
	assert.Contains(t, status.Stdout, "application/vnd.nodeboot+yaml")
}

const metadataUnit = `[Service]
ExecStart=/usr/local/sbin/e2e-metadata ` + guest.MetadataPort + ` /srv/metadata
`

func TestBootFromMetadataServices(t *testing.T) {
	t.Parallel()
	g := guest.Boot(t, guest.Options{
		SMBIOS: guest.SMBIOS{SysVendor: "Amazon EC2", ProductUUID: "ec200000-0000-4000-8000-000000000001"},
		Files: bootImage(t).With(guest.Files{
			"/usr/local/sbin/e2e-metadata":                                     guest.Build(t, "./e2e/guest/e2e-metadata"),
			"/etc/systemd/system/e2e-metadata.service":                         guest.Text(metadataUnit),
			"/etc/systemd/system/multi-user.target.wants/e2e-metadata.service": guest.Symlink("../e2e-metadata.service"),

			"/srv/metadata/cloud":       guest.Text("ec2"),
			"/srv/metadata/instance-id": guest.Text("i-0123456789abcdef0"),
			"/srv/metadata/user-data":   guest.Text(pack(t, "--for ec2", bootDocument(45000, "55s"), joinScript)),
		}),
	})

	g.Step("IMDSv2", func(t *testing.T) {
		assertCameUpWith(t, g, 45000, "55s")
		assertBootVerified(t, g, "ec2")
	})

	g.Step("an outage keeps the last good settings", func(t *testing.T) {
		g.WriteFile("/srv/metadata/cloud", "down")
		g.WriteFile("/etc/systemd/system/nodeboot.service.d/impatient.conf", "[Service]\nExecStart=\nExecStart=/usr/bin/nodeboot boot --timeout 10s\n")
		g.Reboot()

		assertCameUpWith(t, g, 45000, "55s")
		assert.Contains(t, g.Console(), "last good user-data")
		assertOnlyBootFails(t, g, "503")
	})

	g.Step("a clone does not inherit them, even in an outage", func(t *testing.T) {
		g.Options.SMBIOS.ProductUUID = "ec200000-0000-4000-8000-000000000002"
		g.Reboot()

		assertCameUpWith(t, g, imageNofile, imagePeriod)
		assertOnlyBootFails(t, g, "503")
	})

	g.Step("OpenStack, named in the image, under a manual apply", func(t *testing.T) {
		g.Apply(guest.Document("shutdown: {gracePeriod: 57s}"))
		g.Sh("rm -r /etc/systemd/system/nodeboot.service.d")
		g.WriteFile("/etc/default/nodeboot", g.ReadFile("/etc/default/nodeboot")+manual.Example(t, "user-data.md", "NODEBOOT_SOURCE="))
		g.WriteFile("/srv/metadata/cloud", "openstack")
		g.WriteFile("/srv/metadata/instance-id", "83679162-1378-4288-a2d4-70e13ec132aa")
		g.WriteFile("/srv/metadata/user-data", pack(t, "--for openstack", bootDocument(46000, "56s"), joinScript))
		g.Options.SMBIOS = guest.SMBIOS{}
		g.Reboot()

		assertCameUpWith(t, g, 46000, "57s")
		assertBootVerified(t, g, "openstack")
	})
}

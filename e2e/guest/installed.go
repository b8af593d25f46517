//go:build linux

package guest

import (
	"testing"

	"github.com/nodeboot/nodeboot/e2e/local"
)

// MetadataPort is where an Installed nodeboot looks for a metadata service, on the guest's loopback.
const MetadataPort = "8169"

// Installed is what nodeboot's package brings besides the binary.
func Installed(t *testing.T) Files {
	t.Helper()
	shipped := func(name string) File { return Text(local.Read(t, local.Root(t), "systemd", name)) }
	files := Files{
		"/usr/lib/tmpfiles.d/nodeboot.conf":          shipped("nodeboot.tmpfiles.conf"),
		"/usr/lib/nodeboot/nodeboot_part_handler.py": shipped("nodeboot_part_handler.py"),
		"/etc/default/nodeboot":                      Text("NODEBOOT_METADATA_ENDPOINT=http://127.0.0.1:" + MetadataPort + "\n"),
	}
	for _, unit := range []string{"nodeboot.service", "nodeboot-shutdown.service", "nodeboot-verify.service", "nodeboot-metrics.service", "nodeboot-metrics.timer"} {
		files["/usr/lib/systemd/system/"+unit] = shipped(unit)
	}
	return files
}

// Enabled is what "systemctl enable nodeboot" adds to that.
func Enabled() Files {
	files := Files{}
	for _, unit := range []string{"nodeboot.service", "nodeboot-verify.service"} {
		files["/etc/systemd/system/multi-user.target.wants/"+unit] = Symlink("/usr/lib/systemd/system/" + unit)
	}
	return files
}

package layout

import (
	"slices"

	"github.com/nodeboot/nodeboot/internal/host"
	"github.com/nodeboot/nodeboot/internal/rootfs"
)

// kubeadm is wired like a plain host. It rewrites config.yaml at every join and upgrade, which prestart follows.
func kubeadm() family {
	f := plain()
	f.name = "kubeadm"
	f.recognise = func(root rootfs.Root) bool {
		return host.UnitPath(root, kubeletUnit) != "" && slices.ContainsFunc([]string{"/etc", "/usr/lib", "/lib"}, func(base string) bool {
			return root.Exists(base + "/systemd/system/" + kubeletUnit + ".d/10-kubeadm.conf")
		})
	}
	return f
}

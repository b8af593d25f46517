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
	f.recognise = func(r *rootfs.Reader) use { return usualIf(host.UnitPath(r, kubeletUnit) != "" && usesKubeadm(r)) }
	return f
}

func usesKubeadm(r *rootfs.Reader) bool {
	return slices.ContainsFunc([]string{"/etc", "/usr/lib", "/lib"}, func(base string) bool {
		return r.Exists(base + "/systemd/system/" + kubeletUnit + ".d/10-kubeadm.conf")
	})
}

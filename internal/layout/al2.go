package layout

import (
	"github.com/nodeboot/nodeboot/internal/host"
	"github.com/nodeboot/nodeboot/internal/kubelet"
	"github.com/nodeboot/nodeboot/internal/rootfs"
)

const (
	eksKubelet = "/usr/bin/kubelet"
	// bootstrap.sh copies al2Unit over the kubelet's unit, and writes al2Args just before it starts the kubelet.
	al2Unit = "/etc/eks/containerd/kubelet-containerd.service"
	al2Args = "/etc/systemd/system/kubelet.service.d/10-kubelet-args.conf"
)

// al2 is the EKS image on Amazon Linux 2, which is wired like a plain host.
func al2() family {
	return family{
		name:      "eks-al2",
		recognise: func(root rootfs.Root) bool { return root.Exists("/etc/eks/bootstrap.sh") },
		open:      openAL2,
	}
}

// openAL2 plans for the unit that bootstrap.sh will install. Until then there is none, or one for Docker that never runs.
func openAL2(root rootfs.Root) (Host, error) {
	if root.Exists(al2Args) || useOf(root, kubeletUnit) != unused {
		return openUnit(root)
	}
	file := host.UnitPath(root, kubeletUnit)
	if root.Exists(al2Unit) {
		file = al2Unit
	}
	h, err := openUnitFile(root, file)
	wire := h.wire
	h.wire = func(version kubelet.Version) Wiring {
		w := wire(version)
		w.Kubelet.Awaits = al2Args
		return w
	}
	if file == "" {
		h.Program = eksKubelet
	}
	return h, err
}

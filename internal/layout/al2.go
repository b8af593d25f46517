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
		recognise: func(r *rootfs.Reader) use { return usualIf(r.Exists("/etc/eks/bootstrap.sh")) },
		open:      openAL2,
	}
}

// openAL2 plans for the unit that bootstrap.sh will install. Until then there is none, or one for Docker that never runs.
func openAL2(r *rootfs.Reader) Host {
	if r.Exists(al2Args) || useOf(r, kubeletUnit) != unused {
		return openUnit(r)
	}
	file := host.UnitPath(r, kubeletUnit)
	if r.Exists(al2Unit) {
		file = al2Unit
	}
	h := openUnitFile(r, file)
	wire := h.wire
	h.wire = func(version kubelet.Version) Wiring {
		w := wire(version)
		w.Kubelet.Awaits = al2Args
		return w
	}
	if file == "" {
		h.Program = eksKubelet
	}
	return h
}

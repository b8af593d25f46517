#!/bin/sh
# Installs containerd, the kubelet and kubeadm on a stock Debian or Ubuntu image. It runs as root.
# Without KUBERNETES_VERSION it does nothing, for a base image that has them.
set -eu
[ -n "${KUBERNETES_VERSION-}" ] || exit 0
repository=${KUBERNETES_REPOSITORY:-https://pkgs.k8s.io/core:/stable:/v$KUBERNETES_VERSION/deb}
export DEBIAN_FRONTEND=noninteractive

command -v apt-get >/dev/null || {
	echo "kubernetes_version is for Debian and Ubuntu. Elsewhere, start from an image that has containerd and a kubelet." >&2
	exit 2
}
# cloud-init may still be choosing a mirror. bake.sh reports a failure of it.
timeout 15m cloud-init status --wait >/dev/null || true
apt() { apt-get -qq -o DPkg::Lock::Timeout=600 "$@"; }

install -d /etc/apt/keyrings
curl --fail --silent --show-error --location "$repository/Release.key" --output /etc/apt/keyrings/kubernetes.asc
echo "deb [signed-by=/etc/apt/keyrings/kubernetes.asc] $repository /" >/etc/apt/sources.list.d/kubernetes.list
apt update
apt install --no-install-recommends containerd kubelet kubeadm
# An unattended upgrade must not change a node's version.
apt-mark hold kubelet kubeadm
systemctl enable containerd kubelet

# Debian's containerd looks here for the network plugins, and they install themselves in /opt/cni/bin.
[ -e /usr/lib/cni ] || ln -s /opt/cni/bin /usr/lib/cni

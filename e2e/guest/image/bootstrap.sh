#!/bin/sh
# bootstrap.sh SUITE OUT installs Debian into OUT/root.tar.
#
# This is the slow stage, and any edit here repeats it. Configuration belongs
# in root/ and assemble.sh.
set -eu
suite=$1 out=$2

packages="systemd systemd-sysv udev dbus kmod mount passwd e2fsprogs procps
	iproute2 iptables netbase curl ca-certificates openssh-client openssh-server sudo
	containerd runc busybox-static cloud-init python3 docker-registry tinyproxy-bin
	initramfs-tools linux-image-cloud-amd64"

# mmdebstrap does not inherit these from the host, whose mirror may need them.
valid_until=true date=true
eval "$(apt-config shell valid_until Acquire::Check-Valid-Until date Acquire::Check-Date)"

# INITRD=No: assemble.sh makes a much smaller initramfs.
INITRD=No mmdebstrap --variant=apt --architectures=amd64 --include="$packages" \
	--aptopt="Acquire::Check-Valid-Until \"$valid_until\"" \
	--aptopt="Acquire::Check-Date \"$date\"" \
	--aptopt='Acquire::Retries "3"' \
	--dpkgopt=force-unsafe-io \
	--dpkgopt='path-exclude=/usr/share/doc/*' \
	--dpkgopt='path-exclude=/usr/share/locale/*' \
	"$suite" "$out/root.tar"

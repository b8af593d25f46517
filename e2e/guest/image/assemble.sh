#!/bin/sh
# assemble.sh ROOT.TAR OUT turns an installed Debian and the files in root/
# into OUT/disk.raw, OUT/vmlinuz and OUT/initrd. It runs under fakeroot.
set -eu
tarball=$1 out=$2
here=$(dirname "$0") tree=$out/tree
umask 022

mkdir "$tree"
tar -xf "$tarball" -C "$tree" --numeric-owner --exclude='./dev/*'
cp -R "$here/root/." "$tree"
rm -f "$tree/etc/dpkg/dpkg.cfg.d/99mmdebstrap" "$tree/etc/apt/apt.conf.d/99mmdebstrap" "$tree/etc/resolv.conf"
: >"$tree/etc/resolv.conf"
echo node >"$tree/etc/hostname"
echo '127.0.0.1 localhost node' >"$tree/etc/hosts"
echo '/dev/vda / ext4 defaults 0 0' >"$tree/etc/fstab"
mkdir -p "$tree/var/log/journal" "$tree/etc/kubernetes/manifests" "$tree/var/lib/kubelet/pki"
busybox=$(find "$tree/usr/bin" -name busybox)

# Under emulation, every process that a boot starts costs a good part of a second.
for unit in apt-daily.timer apt-daily-upgrade.timer dpkg-db-backup.timer e2scrub_all.timer \
	e2scrub_reap.service fstrim.timer systemd-tmpfiles-clean.timer getty.target modprobe@.service \
	dev-hugepages.mount sys-fs-fuse-connections.mount sys-kernel-config.mount sys-kernel-debug.mount \
	sys-kernel-tracing.mount proc-sys-fs-binfmt_misc.automount systemd-binfmt.service \
	systemd-pstore.service systemd-random-seed.service systemd-update-utmp.service \
	systemd-update-utmp-runlevel.service systemd-networkd-wait-online.service docker-registry.service; do
	ln -sf /dev/null "$tree/etc/systemd/system/$unit"
done
ln -sf /usr/lib/systemd/system/systemd-networkd.service "$tree/etc/systemd/system/multi-user.target.wants/"

# With no certificate, the kubelet spends its first seconds on RSA keys.
openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=node -days 3650 \
	-keyout "$tree/var/lib/kubelet/pki/kubelet.key" -out "$tree/var/lib/kubelet/pki/kubelet.crt"

# One container image serves as sandbox and as workload. e2e-prepare.service imports it.
mkdir -p "$out/layer/bin" "$out/layer/tmp" "$out/oci"
cp "$busybox" "$out/layer/bin/"
for applet in $("$busybox" --list); do
	[ "$applet" = busybox ] || ln -s busybox "$out/layer/bin/$applet"
done
tar -cf "$out/oci/layer.tar" -C "$out/layer" .
cat >"$out/oci/config.json" <<JSON
{"architecture": "amd64", "os": "linux",
 "config": {"Env": ["PATH=/bin"], "Entrypoint": ["sh", "-c", "trap 'exit 0' TERM; sleep 999999 & wait"]},
 "rootfs": {"type": "layers", "diff_ids": ["sha256:$(sha256sum <"$out/oci/layer.tar" | cut -d' ' -f1)"]}}
JSON
echo '[{"Config": "config.json", "RepoTags": ["localhost/busybox:e2e"], "Layers": ["layer.tar"]}]' >"$out/oci/manifest.json"
tar -cf "$tree/var/lib/busybox.tar" -C "$out/oci" manifest.json config.json layer.tar

# The initramfs holds busybox and whichever drivers for the root disk and the
# agent's port are not built in, numbered in the order to load them.
mkdir -p "$out/initramfs/modules" "$out/initramfs/dev" "$out/initramfs/root"
cp "$busybox" "$here/init" "$out/initramfs/"
chmod +x "$out/initramfs/init"
modules=$(echo "$tree"/usr/lib/modules/*)
n=10
for name in virtio_pci virtio_blk virtio_console virtio-rng crc32c_generic ext4; do
	grep -E "/$name\.ko[^ ]*:" "$modules/modules.dep" | tr -d : | tr ' ' '\n' | tac
done | awk '!seen[$0]++' | while read -r module; do
	n=$((n + 1))
	xz -dcf "$modules/$module" >"$out/initramfs/modules/$n.ko"
done
(cd "$out/initramfs" && find . | "$busybox" cpio -o -H newc) >"$out/initrd"

mv "$tree"/boot/vmlinuz-* "$out/vmlinuz"
mke2fs -q -t ext4 -E lazy_itable_init=0 -d "$tree" "$out/disk.raw" 4G
rm -rf "$tree" "$out/layer" "$out/oci" "$out/initramfs"

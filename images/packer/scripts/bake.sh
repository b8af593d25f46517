#!/bin/sh
# Installs the package in /tmp/nodeboot, and bakes in the documents in /tmp/nodeboot/conf.d.
# It runs as root, in the machine that becomes the image.
set -eu
upload=/tmp/nodeboot
umask 022

# cloud-init may still be installing packages. It exits 2 if it had only warnings.
timeout 15m cloud-init status --wait >/dev/null || [ $? = 2 ] || {
	echo "cloud-init failed or did not finish. The base image needs a working one." >&2
	cloud-init status --long >&2
	exit 1
}

package=$(find "$upload" -maxdepth 1 -type f)
case $package in
*.deb) DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=600 install --reinstall --allow-downgrades "$package" ;;
*.rpm) rpm --upgrade --replacepkgs --oldpackage "$package" ;;
*.tar.gz) tar -xzf "$package" -C / ;;
*)
	echo "$upload holds no package. Upload nodeboot's .deb, .rpm or .tar.gz there." >&2
	exit 2
	;;
esac
systemctl enable nodeboot.service

for file in "$upload"/conf.d/*; do
	case $file in
	*/\*) ;; # There are none.
	*.yaml | *.yml | *.json) install -D -m 600 -t /etc/nodeboot/conf.d "$file" ;;
	*) echo "leaving out ${file##*/}: nodeboot reads only .yaml, .yml and .json files" >&2 ;;
	esac
done
rm -r "$upload"

# A base that was once a node may have one. It would outrank these documents, and every clone's user-data.
rm -f /etc/nodeboot/local.yaml
nodeboot apply --root /
nodeboot plan --root / --exit-code

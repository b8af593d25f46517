#!/bin/sh
# build.sh OUT ARCH... packs each bin/linux-ARCH/nodeboot. `make packages` runs it from the top of the tree.
#
# The same commit and Go version give the same bytes: nothing of the clock, the user or the umask gets in.
set -eu
out=$1
shift
here=images/packages
export LC_ALL=C
umask 022

PACKAGE_VERSION=$("$here/version.sh" "$VERSION")
SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct)} || {
	echo "there is no commit to date the files by. Set SOURCE_DATE_EPOCH." >&2
	exit 2
}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
TREE=$work/tree
export PACKAGE_VERSION SOURCE_DATE_EPOCH TREE ARCH

put() { install -D -m 644 "$1" "$TREE/usr/$2"; }

for unit in systemd/*.service systemd/*.timer; do
	put "$unit" "lib/systemd/system/${unit##*/}"
done
put systemd/nodeboot.preset lib/systemd/system-preset/80-nodeboot.preset
put systemd/nodeboot.tmpfiles.conf lib/tmpfiles.d/nodeboot.conf
put systemd/nodeboot_part_handler.py lib/nodeboot/nodeboot_part_handler.py
# Not under share/doc, which minimal images leave out.
find images/monitoring -type f ! -name '*_test.*' | while read -r example; do
	put "$example" "share/nodeboot/${example#images/}"
done
$GO run -trimpath "./$here/manual" "$TREE/usr/share" "$VERSION" "$(date -u -d "@$SOURCE_DATE_EPOCH" +%F)"
gzip -9 --no-name "$TREE/usr/share/man/man8/nodeboot.8"

mkdir "$work/out"
for ARCH; do
	name=$work/out/nodeboot_${VERSION#v}_linux_$ARCH
	install -D -m 755 "bin/linux-$ARCH/nodeboot" "$TREE/usr/bin/nodeboot"
	for format in deb rpm; do
		$NFPM package --config "$here/nfpm.yaml" --target "$name.$format" >/dev/null
	done
	# Files alone, so that unpacking over / leaves its directories and links as they are.
	(cd "$TREE" && find usr -type f) | sort >"$work/files"
	tar --create --file "$name.tar" --directory "$TREE" --files-from "$work/files" \
		--format=ustar --owner=root:0 --group=root:0 --mtime="@$SOURCE_DATE_EPOCH"
	gzip --no-name "$name.tar"
done
(cd "$work/out" && sha256sum nodeboot_* >SHA256SUMS)

rm -rf "$out"
mkdir -p "$(dirname "$out")"
mv "$work/out" "$out"
ls "$out"

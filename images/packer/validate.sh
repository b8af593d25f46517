#!/bin/sh
# Checks the templates with $PACKER, and sample values. It builds nothing and needs no credentials.
set -eu
packer=${PACKER:-packer}
templates=$(cd "$(dirname "$0")" && pwd)
export CHECKPOINT_DISABLE=1 AWS_EC2_METADATA_DISABLED=true

command -v "$packer" >/dev/null || {
	echo "$packer is not installed. Install Packer, or name it: make validate-images PACKER=/path/to/packer" >&2
	exit 1
}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

version=$("$packer" version | head -n 1)
echo "$version"
case $version in
*v1.6.*)
	# Debian 12's. It has both builders built in, but is older than plugins and than the IMDSv2 arguments.
	echo "not checked by this version: required_plugins, imds_support and metadata_options"
	cp -R "$templates" "$work/templates"
	rm "$work/templates/plugins.pkr.hcl"
	sed '/^  imds_support /d; /^  metadata_options {/,/^  }/d' "$templates/ami.pkr.hcl" >"$work/templates/ami.pkr.hcl"
	templates=$work/templates
	;;
*)
	"$packer" fmt -check -diff "$templates"
	"$packer" validate -syntax-only "$templates"
	;;
esac

"$templates/seed.sh" "$work/seed"
: >"$work/nodeboot.deb"
: >"$work/base.qcow2"
validate() { "$packer" validate -var package="$work/nodeboot.deb" -var ssh_username=debian "$@" "$templates"; }

validate -only=amazon-ebs.node -var region=us-east-1 -var source_ami=ami-0123456789abcdef0
echo "amazon-ebs.node is valid"
validate -only=qemu.node -var seed_dir="$work/seed" -var output_dir="$work/output" \
	-var base_image="$work/base.qcow2" -var base_image_checksum="sha256:$(printf %064d 0)"
echo "qemu.node is valid"

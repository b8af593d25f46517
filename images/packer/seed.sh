#!/bin/sh
# seed.sh DIR makes a throwaway SSH key for the qemu build, and the cloud-init seed that lets it in.
set -eu
dir=${1:?usage: seed.sh DIR}

mkdir -m 700 "$dir"
ssh-keygen -q -t ecdsa -N '' -C packer-build -f "$dir/key"
echo 'instance-id: packer-build' >"$dir/meta-data"
cat >"$dir/user-data" <<YAML
#cloud-config
ssh_authorized_keys:
  - $(cat "$dir/key.pub")
YAML

# build.sh sets the variables, and lays out the files under $TREE.
name: nodeboot
version: ${PACKAGE_VERSION}
version_schema: none
release: "1"
arch: ${ARCH}
platform: linux
section: admin
maintainer: The nodeboot maintainers
description: |-
  Set-up for Kubernetes nodes, with proof
  nodeboot sets up a node's kernel, containerd, kubelet and graceful shutdown
  from one document, and then proves each setting on the live node.
depends: [systemd]

contents:
  - {src: "${TREE}/usr/", dst: /usr, expand: true}
  # rpm removes only the directories that a package names.
  - {dst: /etc/nodeboot, type: dir}
  - {dst: /etc/nodeboot/conf.d, type: dir}
  - {dst: /usr/lib/nodeboot, type: dir}
  - {dst: /usr/share/nodeboot, type: dir}
  - {dst: /usr/share/nodeboot/monitoring, type: dir}
  # Where Debian's zsh looks.
  - {src: ../site-functions/_nodeboot, dst: /usr/share/zsh/vendor-completions/_nodeboot, type: symlink, packager: deb}

scripts:
  postinstall: images/packages/scripts/postinstall.sh
  preremove: images/packages/scripts/preremove.sh
  postremove: images/packages/scripts/postremove.sh

# gzip, since the dpkg and rpm of older node images cannot read zstd.
deb:
  compression: gzip
rpm:
  compression: gzip
  buildhost: reproducible

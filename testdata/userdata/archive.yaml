#cloud-config-archive
- type: text/x-shellscript
  content: |
    #!/bin/bash
    set -eu
    kubeadm join 192.0.2.10:6443 --token abcdef.0123456789secret
- type: application/vnd.nodeboot+yaml
  content: |
    apiVersion: nodeboot/v1
    kind: NodebootConfig
    containerd:
      limits:
        nofile: {soft: 65536, hard: 1048576}
    shutdown:
      gracePeriod: 45s
    kubelet:
      args: ["--max-pods=58"]

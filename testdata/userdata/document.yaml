apiVersion: nodeboot/v1
kind: NodebootConfig
containerd:
  limits:
    nofile: {soft: 65536, hard: 1048576}
shutdown:
  gracePeriod: 45s
kubelet:
  args: ["--max-pods=58"]

apiVersion: nodeboot/v1
kind: NodebootConfig
containerd:
  limits:
    nofile: {soft: 65536, hard: 1048576}
shutdown:
  gracePeriod: 60s
kubelet:
  args: ["--max-pods=58"]
sysctls:
  fs.inotify.max_user_instances: 8192

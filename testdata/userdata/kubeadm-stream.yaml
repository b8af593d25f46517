apiVersion: kubeadm.k8s.io/v1beta4
kind: JoinConfiguration
discovery:
  bootstrapToken:
    token: abcdef.0123456789secret
---
apiVersion: nodeboot/v1
kind: NodebootConfig
containerd:
  limits:
    nofile: {soft: 65536, hard: 1048576}
shutdown:
  gracePeriod: 45s
kubelet:
  args: ["--max-pods=58"]

apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication:
  anonymous:
    enabled: true
  webhook:
    enabled: false
authorization:
  mode: AlwaysAllow
cgroupDriver: systemd
healthzBindAddress: 127.0.0.1
healthzPort: 10248
makeIPTablesUtilChains: false
staticPodPath: /etc/kubernetes/manifests

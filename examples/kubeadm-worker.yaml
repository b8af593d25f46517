# A stock machine with containerd and Kubernetes's packages, ready for "kubeadm join".
apiVersion: nodeboot/v1
kind: NodebootConfig
prerequisites: true
node:
  labels:
    pool: general
    topology.kubernetes.io/zone: {from: zone}
  ip: {subnet: 10.0.0.0/16}
  reserved: gke
shutdown:
  gracePeriod: 45s

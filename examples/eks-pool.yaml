# A pool on the AL2023 image. Put it in a MIME part beside the NodeConfig, as "nodeboot pack" does.
apiVersion: nodeboot/v1
kind: NodebootConfig
node:
  labels:
    team: {from: "tag:Team"} # needs InstanceMetadataTags in the launch template
    capacity: {from: lifecycle}
  reserved: eks # unlike nodeadm's own, this follows maxPods
kubelet:
  config: {maxPods: 110}
containerd:
  limits: {nofile: high}

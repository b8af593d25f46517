# A node that is kept for databases, and gives them two minutes to stop.
apiVersion: nodeboot/v1
kind: NodebootConfig
onFailure: taint
node:
  labels: {pool: db}
  taints: {dedicated: "db:NoSchedule"}
containerd:
  limits: {nofile: high, memlock: infinity}
shutdown:
  gracePeriod: 2m30s
  criticalPodsGracePeriod: 30s
kernel:
  swap: "off"
  transparentHugePages: madvise # check what your database wants
  hugePages: {2Mi: 1024}
sysctls:
  vm.max_map_count: 262144
  fs.aio-max-nr: 1048576

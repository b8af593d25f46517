apiVersion: nodeboot/v1
kind: NodebootConfig
containerd:
  limits: {nofile: {soft: 65536, hard: 1048576}, memlock: 64Mi}
sysctls: {vm.swappiness: 1}

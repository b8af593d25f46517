# Saved by nodeboot apply from "node.yaml"
apiVersion: nodeboot/v1
kind: NodebootConfig
shutdown: {gracePeriod: 120s}

# With no further keys, each node gets nodeboot's defaults on top of its own configuration.
apiVersion: nodeboot/v1
kind: NodebootConfig

# What every node from the image gets, beneath its user-data. With no more keys, that is nodeboot's defaults.
apiVersion: nodeboot/v1
kind: NodebootConfig

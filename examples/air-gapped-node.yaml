# A node that pulls only from one mirror, and reaches anything else through a proxy.
apiVersion: nodeboot/v1
kind: NodebootConfig
prerequisites: true
containerd:
  sandboxImage: mirror.corp.example/pause:3.10
  registries:
    "*": {mirrors: ["https://mirror.corp.example"], fallback: false}
    mirror.corp.example:
      ca: /etc/corp/ca.pem
      auth: {username: nodes, passwordFile: /etc/corp/pull-password}
proxy:
  http: http://proxy.corp.example:3128
  https: http://proxy.corp.example:3128
  noProxy: [.corp.example, 10.0.0.0/8]

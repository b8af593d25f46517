server: https://rke2.example.com:9345
token-file: /etc/rancher/rke2/token
node-label:
  - pool=general
kubelet-arg:
  - image-gc-high-threshold=80
  - image-gc-low-threshold=70

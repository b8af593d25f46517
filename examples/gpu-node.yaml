# A node whose image has NVIDIA's driver and container toolkit.
apiVersion: nodeboot/v1
kind: NodebootConfig
prerequisites: true
kernel:
  modules: [nvidia, nvidia_uvm]
containerd:
  runtimes:
    nvidia: {binary: /usr/bin/nvidia-container-runtime}
  defaultRuntime: nvidia
  limits: {memlock: infinity, stack: 64Mi}
node:
  labels: {accelerator: nvidia}
  taints: {nvidia.com/gpu: "present:NoSchedule"}

apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: nodeboot
resources:
  - namespace.yaml
  - daemonset.yaml
# The ConfigMap's name ends in a hash of its files, so a change to them rolls the pods.
configMapGenerator:
  - name: nodeboot
    files: [node.yaml]
    options: {immutable: true}

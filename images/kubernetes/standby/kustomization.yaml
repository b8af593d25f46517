# A new DaemonSet starts on every node at once: only an update rolls. With this component its
# pods do nothing, so that taking the component away is an update.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: DaemonSet, labelSelector: app.kubernetes.io/name=nodeboot}
    patch: |
      - {op: remove, path: /spec/template/spec/initContainers}
      - {op: remove, path: /spec/template/spec/containers/0/readinessProbe}

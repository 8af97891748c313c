# Scales recalc on the depth of its queues. Needs KEDA, and a Prometheus that scrapes recalc.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [scaled-object.yaml]
patches:
  # Otherwise each apply would undo the scaling.
  - target: {kind: Deployment, name: recalc}
    patch: |
      - {op: remove, path: /spec/replicas}

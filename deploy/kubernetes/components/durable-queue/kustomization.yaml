# A second Valkey that keeps the queue on disk, so accepted ids outlive a restart of either server.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [statefulset.yaml, service.yaml]
configMapGenerator:
  - name: recalc
    behavior: merge
    literals:
      - QUEUE_URL_FILE=/etc/recalc/secrets/queue-url

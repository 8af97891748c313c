apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [deployment.yaml, service.yaml, disruption-budget.yaml]
configMapGenerator:
  # Any setting of docs/configuration.md. A change here rolls the pods.
  - name: recalc
    literals:
      - PRODUCTS_SERVICE_URL=http://products-service:4002

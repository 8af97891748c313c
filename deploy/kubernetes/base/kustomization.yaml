# recalc and its Valkey. To use a server of your own, take base/recalc alone.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [recalc, valkey]

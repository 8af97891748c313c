apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: recalc
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: recalc}
  podMetricsEndpoints:
    - {port: http, interval: 15s}

apiVersion: v1
kind: Service
metadata:
  name: queue
spec:
  selector: {app.kubernetes.io/name: queue}
  ports:
    - {name: redis, port: 6379, targetPort: redis}

apiVersion: v1
kind: Service
metadata:
  name: cache
spec:
  selector: {app.kubernetes.io/name: cache}
  ports:
    - {name: redis, port: 6379, targetPort: redis}

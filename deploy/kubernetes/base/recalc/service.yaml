apiVersion: v1
kind: Service
metadata:
  name: recalc
spec:
  selector: {app.kubernetes.io/name: recalc}
  ports:
    - {name: http, port: 4003, targetPort: http}

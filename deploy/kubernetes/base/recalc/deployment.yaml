apiVersion: apps/v1
kind: Deployment
metadata:
  name: recalc
spec:
  replicas: 2
  # A pod is ready until the store refuses it, so give the store time to.
  minReadySeconds: 10
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app.kubernetes.io/name: recalc}
  template:
    metadata:
      labels: {app.kubernetes.io/name: recalc}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "4003"
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # Covers the preStop sleep, SHUTDOWN_GRACE_SECONDS and handing ids back.
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: recalc}
      containers:
        - name: recalc
          image: recalc:dev
          ports:
            - {name: http, containerPort: 4003}
          envFrom:
            - configMapRef: {name: recalc}
          env:
            - {name: CACHE_URL_FILE, value: /etc/recalc/secrets/cache-url}
            - {name: JWT_SECRET_FILE, value: /etc/recalc/secrets/jwt-secret}
            - {name: GOMEMLIMIT, value: 400MiB}
            - name: POD_NAME
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
          # Neither probe fails while the store is down: reads still work.
          livenessProbe:
            httpGet: {path: /health, port: http}
            periodSeconds: 10
            timeoutSeconds: 3
          readinessProbe:
            httpGet: {path: /ready, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
          lifecycle:
            # Requests keep arriving until every proxy has seen the pod go.
            preStop:
              sleep: {seconds: 5}
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {cpu: "2", memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: secrets, mountPath: /etc/recalc/secrets, readOnly: true}
      volumes:
        - name: secrets
          secret: {secretName: recalc}

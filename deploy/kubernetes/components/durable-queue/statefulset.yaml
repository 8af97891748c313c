apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: queue
spec:
  replicas: 1
  serviceName: queue
  selector:
    matchLabels: {app.kubernetes.io/name: queue}
  template:
    metadata:
      labels: {app.kubernetes.io/name: queue}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        runAsGroup: 999
        fsGroup: 999
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: valkey
          image: docker.io/valkey/valkey:9.1.0
          args: [
            --maxmemory, 200mb,
            --maxmemory-policy, noeviction,
            --save, "",
            --appendonly, "yes",
            # An id is on the disk before its 202.
            --appendfsync, always,
            --aclfile, /etc/valkey/users.acl,
          ]
          ports:
            - {name: redis, containerPort: 6379}
          readinessProbe:
            tcpSocket: {port: redis}
            periodSeconds: 2
          resources:
            # Rewriting the file forks the server, which can double its memory.
            requests: {cpu: 100m, memory: 512Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: acl, mountPath: /etc/valkey, readOnly: true}
            - {name: data, mountPath: /data}
      volumes:
        - name: acl
          secret: {secretName: valkey-acl}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 2Gi}

apiVersion: apps/v1
kind: Deployment
metadata:
  name: cache
spec:
  replicas: 1
  # A rolling update would put two unrelated servers behind one Service.
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: cache}
  template:
    metadata:
      labels: {app.kubernetes.io/name: cache}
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
            # Values have a TTL and the queue has none, so only values are evicted.
            --maxmemory-policy, volatile-lru,
            # A restart must not bring back values that were invalidated since a save.
            --save, "",
            --appendonly, "no",
            --aclfile, /etc/valkey/users.acl,
          ]
          ports:
            - {name: redis, containerPort: 6379}
          # No liveness probe: restarting a slow server would empty it.
          readinessProbe:
            tcpSocket: {port: redis}
            periodSeconds: 2
          resources:
            # A pod above its request is the first that a node short of memory evicts.
            requests: {cpu: 100m, memory: 384Mi}
            limits: {memory: 384Mi}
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
        # The image's entry point wants a writable directory. Nothing is saved in it.
        - name: data
          emptyDir: {}

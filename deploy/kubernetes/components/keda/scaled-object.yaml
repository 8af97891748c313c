apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: recalc
spec:
  scaleTargetRef: {name: recalc}
  # Never 0: the replicas also take the requests, and report the depth.
  minReplicaCount: 2
  # The source sees up to this many times CONCURRENCY calls at once.
  maxReplicaCount: 10
  triggers:
    - type: prometheus
      metadata:
        serverAddress: http://prometheus-operated.monitoring:9090
        # A queue counts unless it is stuck for a reason that more replicas would not mend.
        query: |
          sum(
            max by (aggregate) (recalc_queue_depth{namespace="recalc"})
            * (1 - max by (aggregate) (recalc_queue_stuck{namespace="recalc", cause!="no_worker"}))
          )
        # Waiting ids for each replica.
        threshold: "1000"
        # No figure is not an empty queue: keep the replicas there are.
        ignoreNullValues: "false"

# promtool test rules alerts_test.yaml
# A check without exp_alerts expects silence.
rule_files: [alerts.yaml]
evaluation_interval: 1m

tests:
  - name: one replica of two may go, but not both, and the alert outlasts its hour
    interval: 1m
    input_series:
      - series: 'recalc_build_info{job="recalc", pod="a"}'
        values: 1x5 stale
      - series: 'recalc_build_info{job="recalc", pod="b"}'
        values: 1x15 stale
    alert_rule_test:
      - {alertname: RecalcDown, eval_time: 15m}
      - alertname: RecalcDown
        eval_time: 19m
        exp_alerts:
          - exp_labels: {severity: critical, job: recalc}
            exp_annotations:
              summary: "No recalc replica can be scraped"
              description: Changes are not accepted and values are not recomputed.
              runbook_url: https://github.com/recalc/recalc/blob/main/docs/runbook.md#recalcdown
      - alertname: RecalcDown
        eval_time: 90m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: "No recalc replica can be scraped"
              description: Changes are not accepted and values are not recomputed.
              runbook_url: https://github.com/recalc/recalc/blob/main/docs/runbook.md#recalcdown

  - name: one replica that loses the queue's store is enough, and a blip is not
    interval: 1m
    input_series:
      - series: 'recalc_store_up{job="recalc", pod="a", store="queue"}'
        values: 1 0 1 1 0x5
      - series: 'recalc_store_up{job="recalc", pod="b", store="queue"}'
        values: 1x10
    alert_rule_test:
      - {alertname: RecalcStoreDown, eval_time: 1m}
      - alertname: RecalcStoreDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, job: recalc, store: queue}
            exp_annotations:
              summary: "A replica cannot use the queue store"
              description: The store does not answer, or refuses recalc's login or a command. Enqueues get 503.
              runbook_url: https://github.com/recalc/recalc/blob/main/docs/runbook.md#recalcstoredown

  - name: store_full fires once for two replicas, and clears
    interval: 1m
    input_series:
      - series: 'recalc_queue_stuck{job="recalc", pod="a", aggregate="spend", cause="store_full"}'
        values: 0 1x19 0
      - series: 'recalc_queue_stuck{job="recalc", pod="b", aggregate="spend", cause="store_full"}'
        values: 0 1x19 0
    alert_rule_test:
      - {alertname: RecalcStoreFull, eval_time: 1m}
      - alertname: RecalcStoreFull
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, job: recalc, aggregate: spend}
            exp_annotations:
              summary: "The store is too full for spend to drain"
              description: The store has reached maxmemory with nothing to evict. Accepted ids are kept.
              runbook_url: https://github.com/recalc/recalc/blob/main/docs/runbook.md#recalcstorefull
      - {alertname: RecalcStoreFull, eval_time: 21m}

  - name: no_worker fires once for two replicas, and clears
    interval: 1m
    input_series:
      - series: 'recalc_queue_stuck{job="recalc", pod="a", aggregate="spend", cause="no_worker"}'
        values: 0 1x19 0
      - series: 'recalc_queue_stuck{job="recalc", pod="b", aggregate="spend", cause="no_worker"}'
        values: 0 1x19 0
    alert_rule_test:
      - {alertname: RecalcNoWorker, eval_time: 2m}
      - alertname: RecalcNoWorker
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, job: recalc, aggregate: spend}
            exp_annotations:
              summary: "No worker drains spend"
              description: Ids are waiting and no replica with ROLE=all or ROLE=worker has reported.
              runbook_url: https://github.com/recalc/recalc/blob/main/docs/runbook.md#recalcnoworker
      - {alertname: RecalcNoWorker, eval_time: 21m}

  - name: source_failing fires once for two replicas, and clears
    interval: 1m
    input_series:
      - series: 'recalc_queue_stuck{job="recalc", pod="a", aggregate="spend", cause="source_failing"}'
        values: 0 1x19 0
      - series: 'recalc_queue_stuck{job="recalc", pod="b", aggregate="spend", cause="source_failing"}'
        values: 0 1x19 0
    alert_rule_test:
      - {alertname: RecalcSourceFailing, eval_time: 5m}
      - alertname: RecalcSourceFailing
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, job: recalc, aggregate: spend}
            exp_annotations:
              summary: "The source of spend is failing"
              description: Workers send only probes until it heals. No id is lost or uses an attempt.
              runbook_url: https://github.com/recalc/recalc/blob/main/docs/runbook.md#recalcsourcefailing
      - {alertname: RecalcSourceFailing, eval_time: 21m}

  - name: throttled fires once for two replicas, and clears
    interval: 1m
    input_series:
      - series: 'recalc_queue_stuck{job="recalc", pod="a", aggregate="spend", cause="throttled"}'
        values: 0 1x19 0
      - series: 'recalc_queue_stuck{job="recalc", pod="b", aggregate="spend", cause="throttled"}'
        values: 0 1x19 0
    alert_rule_test:
      - {alertname: RecalcSourceThrottled, eval_time: 15m}
      - alertname: RecalcSourceThrottled
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, job: recalc, aggregate: spend}
            exp_annotations:
              summary: "The source of spend is throttling recalc"
              description: Workers wait as long as the source asks, or keep to the pace that it allows, so the backlog may grow.
              runbook_url: https://github.com/recalc/recalc/blob/main/docs/runbook.md#recalcsourcethrottled
      - {alertname: RecalcSourceThrottled, eval_time: 21m}

  - name: a pause is forgotten after half an hour
    interval: 1m
    input_series:
      - series: 'recalc_queue_paused{job="recalc", pod="a", aggregate="spend"}'
        values: 1x40
    alert_rule_test:
      - {alertname: RecalcQueuePaused, eval_time: 29m}
      - alertname: RecalcQueuePaused
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, job: recalc, aggregate: spend}
            exp_annotations:
              summary: "spend has been paused for 30 minutes"
              description: It accepts ids until it is full, and recomputes none.
              runbook_url: https://github.com/recalc/recalc/blob/main/docs/runbook.md#recalcqueuepaused

  - name: depth is not summed over replicas
    interval: 1m
    input_series:
      - series: 'recalc_queue_depth{job="recalc", pod="a", aggregate="spend"}'
        values: 500x9 900x10
      - series: 'recalc_queue_depth{job="recalc", pod="b", aggregate="spend"}'
        values: 500x9 900x10
      - series: 'recalc_queue_capacity{job="recalc", pod="a", aggregate="spend"}'
        values: 1000x20
      - series: 'recalc_queue_capacity{job="recalc", pod="b", aggregate="spend"}'
        values: 1000x20
    alert_rule_test:
      - {alertname: RecalcQueueNearlyFull, eval_time: 9m}
      - alertname: RecalcQueueNearlyFull
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, job: recalc, aggregate: spend}
            exp_annotations:
              summary: "The queue of spend is 90% full"
              description: At the cap, new ids get 503 QUEUE_FULL.
              runbook_url: https://github.com/recalc/recalc/blob/main/docs/runbook.md#recalcqueuenearlyfull

  - name: one refused burst is quiet, and steady refusals are not
    interval: 1m
    input_series:
      - series: 'recalc_ids_refused_total{job="recalc", pod="a", aggregate="spend"}'
        values: 0 100x10 200+100x10
    alert_rule_test:
      - {alertname: RecalcEnqueuesRefused, eval_time: 6m}
      - alertname: RecalcEnqueuesRefused
        eval_time: 18m
        exp_alerts:
          - exp_labels: {severity: critical, job: recalc, aggregate: spend}
            exp_annotations:
              summary: "Changes to spend are being refused"
              description: Callers get 503, because the queue is full or the store did not confirm. They must send those ids again.
              runbook_url: https://github.com/recalc/recalc/blob/main/docs/runbook.md#recalcenqueuesrefused

  - name: an old backlog is quiet while a cause explains it
    interval: 1m
    input_series:
      - series: 'recalc_queue_oldest_seconds{job="recalc", pod="a", aggregate="spend"}'
        values: 600x40
      - series: 'recalc_queue_stuck{job="recalc", pod="a", aggregate="spend", cause="paused"}'
        values: 1x19 0x20
      - series: 'recalc_queue_stuck{job="recalc", pod="a", aggregate="spend", cause="throttled"}'
        values: 0x40
    alert_rule_test:
      - {alertname: RecalcFallingBehind, eval_time: 19m}
      - alertname: RecalcFallingBehind
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, job: recalc, aggregate: spend}
            exp_annotations:
              summary: "Ids of spend have waited 10m 0s"
              description: The queue is moving, but too slowly for its backlog.
              runbook_url: https://github.com/recalc/recalc/blob/main/docs/runbook.md#recalcfallingbehind

  - name: only dead ids count as dead, once each
    interval: 1m
    input_series:
      - series: 'recalc_queue_ids{job="recalc", pod="a", aggregate="spend", state="dead"}'
        values: 0x9 3x10
      - series: 'recalc_queue_ids{job="recalc", pod="b", aggregate="spend", state="dead"}'
        values: 0x9 3x10
      - series: 'recalc_queue_ids{job="recalc", pod="a", aggregate="spend", state="retrying"}'
        values: 50x20
    alert_rule_test:
      - {alertname: RecalcDeadIds, eval_time: 9m}
      - alertname: RecalcDeadIds
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, job: recalc, aggregate: spend}
            exp_annotations:
              summary: "spend has dead ids: 3"
              description: They used up their attempts while other ids succeeded. They stay dead until retried, dropped or posted again.
              runbook_url: https://github.com/recalc/recalc/blob/main/docs/runbook.md#recalcdeadids

  - name: one slow load is quiet, and a run of them is not
    interval: 1m
    input_series:
      - series: 'recalc_loads_too_slow_total{job="recalc", pod="a", aggregate="spend"}'
        values: 0 1x20 2+1x20
    alert_rule_test:
      - {alertname: RecalcLoadsTooSlow, eval_time: 17m}
      - alertname: RecalcLoadsTooSlow
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, job: recalc, aggregate: spend}
            exp_annotations:
              summary: "Loads of spend outlast MAX_STALE_SECONDS"
              description: An id that keeps changing takes too long to load, so its value cannot be stored.
              runbook_url: https://github.com/recalc/recalc/blob/main/docs/runbook.md#recalcloadstooslow

  - name: failed reads count, and refused enqueues and absent values do not
    interval: 1m
    input_series:
      - series: 'recalc_http_requests_total{job="recalc", pod="a", route="GET /v1/aggregates/{name}/values/{id}", status="404"}'
        values: 0+90x30
      - series: 'recalc_http_requests_total{job="recalc", pod="a", route="GET /v1/aggregates/{name}/values/{id}", status="502"}'
        values: 0x14 10+10x15
      - series: 'recalc_http_requests_total{job="recalc", pod="a", route="POST /v1/aggregates/{name}/recalculations", status="503"}'
        values: 0+500x30
    alert_rule_test:
      - {alertname: RecalcReadsFailing, eval_time: 14m}
      - alertname: RecalcReadsFailing
        eval_time: 28m
        exp_alerts:
          - exp_labels: {severity: critical, job: recalc}
            exp_annotations:
              summary: "10% of reads fail"
              description: Reads that miss the cache cannot reach the source, or the replicas are overloaded.
              runbook_url: https://github.com/recalc/recalc/blob/main/docs/runbook.md#recalcreadsfailing

  - name: a change that waits through retries fires, unless the whole queue is stuck or behind
    interval: 1m
    input_series:
      - series: 'recalc_queue_lag_seconds{job="recalc", pod="a", aggregate="spend"}'
        values: 1200x40
      - series: 'recalc_queue_stuck{job="recalc", pod="a", aggregate="spend", cause="paused"}'
        values: 1x9 0x30
      - series: 'recalc_queue_oldest_seconds{job="recalc", pod="a", aggregate="spend"}'
        values: 0x9 1200x9 2x20
    alert_rule_test:
      - {alertname: RecalcChangeNotStored, eval_time: 9m}
      - {alertname: RecalcChangeNotStored, eval_time: 19m}
      - alertname: RecalcChangeNotStored
        eval_time: 26m
        exp_alerts:
          - exp_labels: {severity: warning, job: recalc, aggregate: spend}
            exp_annotations:
              summary: "A change to spend has not been stored for 20m 0s"
              description: The queue keeps up, but some id has failed or been cut off on every try since it was posted.
              runbook_url: https://github.com/recalc/recalc/blob/main/docs/runbook.md#recalcchangenotstored

  - name: a warning that lasts fires once with its kind, and one that passes does not
    interval: 1m
    input_series:
      - series: 'recalc_queue_warnings{job="recalc", pod="a", aggregate="spend", kind="failing_ids"}'
        values: 1x10 stale
      - series: 'recalc_queue_warnings{job="recalc", pod="b", aggregate="spend", kind="failing_ids"}'
        values: 1x10 stale
      - series: 'recalc_queue_warnings{job="recalc", pod="a", aggregate="spend", kind="forgotten_ids"}'
        values: _x4 1 1 stale
    alert_rule_test:
      - {alertname: RecalcWarning, eval_time: 4m}
      - {alertname: RecalcWarning, eval_time: 12m}
      - alertname: RecalcWarning
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, job: recalc, aggregate: spend, kind: failing_ids}
            exp_annotations:
              summary: "spend has the warning failing_ids"
              description: recalc status shows the message, and the runbook has a row for the kind.
              runbook_url: https://github.com/recalc/recalc/blob/main/docs/runbook.md#recalcwarning

  - name: a listing that fails once is quiet, and one that keeps failing is not
    interval: 1m
    input_series:
      - series: 'recalc_pass_listing_failed{job="recalc", pod="a", aggregate="spend"}'
        values: 1 1 0x7 1x15
    alert_rule_test:
      - {alertname: RecalcListingFails, eval_time: 12m}
      - alertname: RecalcListingFails
        eval_time: 21m
        exp_alerts:
          - exp_labels: {severity: warning, job: recalc, aggregate: spend}
            exp_annotations:
              summary: "The ids of spend cannot be listed"
              description: The pass cannot finish, so values that nobody posts are not refreshed.
              runbook_url: https://github.com/recalc/recalc/blob/main/docs/runbook.md#recalclistingfails

  - name: an outbox that is relayed is quiet, and one that waits is not
    interval: 1m
    input_series:
      - series: 'recalc_outbox_oldest_seconds{job="recalc", pod="a", aggregate="spend"}'
        values: 0 130 1x7 600x10
    alert_rule_test:
      - {alertname: RecalcOutboxBehind, eval_time: 9m}
      - alertname: RecalcOutboxBehind
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, job: recalc, aggregate: spend}
            exp_annotations:
              summary: "Changes to spend have waited 10m 0s in the outbox"
              description: Committed changes wait in PostgreSQL. None is lost, but their values are stale and the table grows.
              runbook_url: https://github.com/recalc/recalc/blob/main/docs/runbook.md#recalcoutboxbehind

  - name: keys that were set aside count once for two replicas
    interval: 1m
    input_series:
      - series: 'recalc_outbox_set_aside_keys{job="recalc", pod="a", aggregate="spend"}'
        values: 0x9 2x10
      - series: 'recalc_outbox_set_aside_keys{job="recalc", pod="b", aggregate="spend"}'
        values: 0x9 2x10
    alert_rule_test:
      - {alertname: RecalcOutboxKeysSetAside, eval_time: 9m}
      - alertname: RecalcOutboxKeysSetAside
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, job: recalc, aggregate: spend}
            exp_annotations:
              summary: "spend has keys that could not be relayed: 2"
              description: The changes behind these keys have not been recomputed. They block no others.
              runbook_url: https://github.com/recalc/recalc/blob/main/docs/runbook.md#recalcoutboxkeyssetaside

  - name: bad signatures matter only once the good ones have stopped
    interval: 1m
    input_series:
      - series: 'recalc_webhook_events_total{job="recalc", pod="a", aggregate="spend", outcome="bad_signature"}'
        values: 0+1x60
      - series: 'recalc_webhook_events_total{job="recalc", pod="b", aggregate="spend", outcome="accepted"}'
        values: 0+1x15 15x45
    alert_rule_test:
      - {alertname: RecalcWebhookFailing, eval_time: 40m}
      - alertname: RecalcWebhookFailing
        eval_time: 55m
        exp_alerts:
          - exp_labels: {severity: warning, job: recalc, aggregate: spend}
            exp_annotations:
              summary: "The webhook of spend gets only events that it cannot use"
              description: Its secret or its pointers may be wrong, so changes at the source go unseen.
              runbook_url: https://github.com/recalc/recalc/blob/main/docs/runbook.md#recalcwebhookfailing

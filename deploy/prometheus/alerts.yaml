# Prometheus alert rules for recalc. Each has an entry in docs/runbook.md.
#
# Every replica reports the same figures for queues, passes and outboxes, so those take
# max; counters are per replica and take sum. namespace and job keep installations apart.
groups:
  - name: recalc
    rules:
      # The first half names an installation that vanished while others still report.
      - alert: RecalcDown
        expr: |
          group by (namespace, job) (last_over_time(recalc_build_info[1h]))
            unless group by (namespace, job) (recalc_build_info)
          or absent_over_time(recalc_build_info[1h])
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No recalc replica can be scraped"
          description: Changes are not accepted and values are not recomputed.
          runbook_url: https://github.com/recalc/recalc/blob/main/docs/runbook.md#recalcdown

      - alert: RecalcStoreDown
        expr: min by (namespace, job, store) (recalc_store_up) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "A replica cannot use the {{ $labels.store }} store"
          description: The store does not answer, or refuses recalc's login or a command. Enqueues get 503.
          runbook_url: https://github.com/recalc/recalc/blob/main/docs/runbook.md#recalcstoredown

      - alert: RecalcStoreFull
        expr: max by (namespace, job, aggregate) (recalc_queue_stuck{cause="store_full"}) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The store is too full for {{ $labels.aggregate }} to drain"
          description: The store has reached maxmemory with nothing to evict. Accepted ids are kept.
          runbook_url: https://github.com/recalc/recalc/blob/main/docs/runbook.md#recalcstorefull

      - alert: RecalcNoWorker
        expr: max by (namespace, job, aggregate) (recalc_queue_stuck{cause="no_worker"}) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No worker drains {{ $labels.aggregate }}"
          description: Ids are waiting and no replica with ROLE=all or ROLE=worker has reported.
          runbook_url: https://github.com/recalc/recalc/blob/main/docs/runbook.md#recalcnoworker

      - alert: RecalcSourceFailing
        expr: max by (namespace, job, aggregate) (recalc_queue_stuck{cause="source_failing"}) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The source of {{ $labels.aggregate }} is failing"
          description: Workers send only probes until it heals. No id is lost or uses an attempt.
          runbook_url: https://github.com/recalc/recalc/blob/main/docs/runbook.md#recalcsourcefailing

      - alert: RecalcSourceThrottled
        expr: max by (namespace, job, aggregate) (recalc_queue_stuck{cause="throttled"}) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The source of {{ $labels.aggregate }} is throttling recalc"
          description: Workers wait as long as the source asks, or keep to the pace that it allows, so the backlog may grow.
          runbook_url: https://github.com/recalc/recalc/blob/main/docs/runbook.md#recalcsourcethrottled

      - alert: RecalcQueuePaused
        expr: max by (namespace, job, aggregate) (recalc_queue_paused) == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.aggregate }} has been paused for 30 minutes"
          description: It accepts ids until it is full, and recomputes none.
          runbook_url: https://github.com/recalc/recalc/blob/main/docs/runbook.md#recalcqueuepaused

      - alert: RecalcQueueNearlyFull
        expr: max by (namespace, job, aggregate) (recalc_queue_depth / recalc_queue_capacity) > 0.8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The queue of {{ $labels.aggregate }} is {{ $value | humanizePercentage }} full"
          description: At the cap, new ids get 503 QUEUE_FULL.
          runbook_url: https://github.com/recalc/recalc/blob/main/docs/runbook.md#recalcqueuenearlyfull

      # One refused burst leaves the 2m window before the 5m are over, so it pages nobody.
      - alert: RecalcEnqueuesRefused
        expr: sum by (namespace, job, aggregate) (rate(recalc_ids_refused_total[2m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Changes to {{ $labels.aggregate }} are being refused"
          description: Callers get 503, because the queue is full or the store did not confirm. They must send those ids again.
          runbook_url: https://github.com/recalc/recalc/blob/main/docs/runbook.md#recalcenqueuesrefused

      # A queue that is stuck has an alert of its own, which names the cause.
      - alert: RecalcFallingBehind
        expr: |
          max by (namespace, job, aggregate) (recalc_queue_oldest_seconds) > 300
            unless max by (namespace, job, aggregate) (recalc_queue_stuck) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Ids of {{ $labels.aggregate }} have waited {{ $value | humanizeDuration }}"
          description: The queue is moving, but too slowly for its backlog.
          runbook_url: https://github.com/recalc/recalc/blob/main/docs/runbook.md#recalcfallingbehind

      # The lag runs through retries. A queue that is stuck or behind as a whole has its own alert.
      - alert: RecalcChangeNotStored
        expr: |
          max by (namespace, job, aggregate) (recalc_queue_lag_seconds) > 900
            unless max by (namespace, job, aggregate) (recalc_queue_stuck) == 1
            unless max by (namespace, job, aggregate) (recalc_queue_oldest_seconds) > 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A change to {{ $labels.aggregate }} has not been stored for {{ $value | humanizeDuration }}"
          description: The queue keeps up, but some id has failed or been cut off on every try since it was posted.
          runbook_url: https://github.com/recalc/recalc/blob/main/docs/runbook.md#recalcchangenotstored

      - alert: RecalcWarning
        expr: max by (namespace, job, aggregate, kind) (recalc_queue_warnings) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.aggregate }} has the warning {{ $labels.kind }}"
          description: recalc status shows the message, and the runbook has a row for the kind.
          runbook_url: https://github.com/recalc/recalc/blob/main/docs/runbook.md#recalcwarning

      - alert: RecalcListingFails
        expr: max by (namespace, job, aggregate) (recalc_pass_listing_failed) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The ids of {{ $labels.aggregate }} cannot be listed"
          description: The pass cannot finish, so values that nobody posts are not refreshed.
          runbook_url: https://github.com/recalc/recalc/blob/main/docs/runbook.md#recalclistingfails

      - alert: RecalcOutboxBehind
        expr: max by (namespace, job, aggregate) (recalc_outbox_oldest_seconds) > 120
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Changes to {{ $labels.aggregate }} have waited {{ $value | humanizeDuration }} in the outbox"
          description: Committed changes wait in PostgreSQL. None is lost, but their values are stale and the table grows.
          runbook_url: https://github.com/recalc/recalc/blob/main/docs/runbook.md#recalcoutboxbehind

      - alert: RecalcOutboxKeysSetAside
        expr: max by (namespace, job, aggregate) (recalc_outbox_set_aside_keys) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.aggregate }} has keys that could not be relayed: {{ $value }}"
          description: The changes behind these keys have not been recomputed. They block no others.
          runbook_url: https://github.com/recalc/recalc/blob/main/docs/runbook.md#recalcoutboxkeyssetaside

      - alert: RecalcDeadIds
        expr: max by (namespace, job, aggregate) (recalc_queue_ids{state="dead"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.aggregate }} has dead ids: {{ $value }}"
          description: They used up their attempts while other ids succeeded. They stay dead until retried, dropped or posted again.
          runbook_url: https://github.com/recalc/recalc/blob/main/docs/runbook.md#recalcdeadids

      - alert: RecalcLoadsTooSlow
        expr: sum by (namespace, job, aggregate) (rate(recalc_loads_too_slow_total[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Loads of {{ $labels.aggregate }} outlast MAX_STALE_SECONDS"
          description: An id that keeps changing takes too long to load, so its value cannot be stored.
          runbook_url: https://github.com/recalc/recalc/blob/main/docs/runbook.md#recalcloadstooslow

      - alert: RecalcReadsFailing
        expr: |
          sum by (namespace, job) (rate(recalc_http_requests_total{route=~"GET /v1/(aggregates|category-stats)/.*", status=~"5.."}[5m]))
            / sum by (namespace, job) (rate(recalc_http_requests_total{route=~"GET /v1/(aggregates|category-stats)/.*"}[5m]))
            > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of reads fail"
          description: Reads that miss the cache cannot reach the source, or the replicas are overloaded.
          runbook_url: https://github.com/recalc/recalc/blob/main/docs/runbook.md#recalcreadsfailing

      # Anyone can send a bad signature, so this is quiet while good events arrive too.
      - alert: RecalcWebhookFailing
        expr: |
          sum by (namespace, job, aggregate) (rate(recalc_webhook_events_total{outcome=~"bad_.*"}[30m])) > 0
            unless sum by (namespace, job, aggregate) (rate(recalc_webhook_events_total{outcome=~"accepted|background"}[30m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The webhook of {{ $labels.aggregate }} gets only events that it cannot use"
          description: Its secret or its pointers may be wrong, so changes at the source go unseen.
          runbook_url: https://github.com/recalc/recalc/blob/main/docs/runbook.md#recalcwebhookfailing

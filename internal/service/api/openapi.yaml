openapi: 3.0.3
info:
  title: recalc
  version: "1"
  description: >-
    Keeps derived values fresh. Every JSON reply but this document is an envelope with either `data` or `error`.
    The `x-trace-id` request header is kept, or minted, and echoed on every reply.
security: [{bearer: []}]
tags: [{name: values}, {name: queues}, {name: replica}]

paths:
  /v1/recalculations:
    post:
      operationId: enqueueCategories
      tags: [values]
      summary: Say which categories changed
      description: Takes any valid token. All ids are admitted, or none.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [categoryIds]
              properties:
                categoryIds: {type: array, minItems: 1, maxItems: 100, items: {$ref: "#/components/schemas/GivenID"}}
                background: {$ref: "#/components/schemas/Background"}
      responses:
        "202": {$ref: "#/components/responses/Accepted"}
        default: {$ref: "#/components/responses/Failure"}

  /v1/category-stats/{id}:
    get:
      operationId: readCategoryStats
      tags: [values]
      summary: Read a category's statistics through the cache
      description: Takes any valid token. A category without products is a 404.
      parameters: [{$ref: "#/components/parameters/id"}, {$ref: "#/components/parameters/cacheControl"}]
      responses:
        "200":
          description: The value.
          content:
            application/json:
              schema:
                allOf: [{$ref: "#/components/schemas/Success"}]
                properties: {data: {$ref: "#/components/schemas/CategoryStats"}}
        default: {$ref: "#/components/responses/Failure"}

  /v1/aggregates/{name}/recalculations:
    post:
      operationId: enqueue
      tags: [values]
      summary: Say which ids changed
      description: Needs `recalc:enqueue`. All ids are admitted, or none. More ids than the queue can ever hold get a 413.
      parameters: [{$ref: "#/components/parameters/name"}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [ids]
              properties:
                ids: {$ref: "#/components/schemas/GivenIDs"}
                background: {$ref: "#/components/schemas/Background"}
      responses:
        "202": {$ref: "#/components/responses/Accepted"}
        default: {$ref: "#/components/responses/Failure"}

  /v1/aggregates/{name}/webhook:
    post:
      operationId: receiveEvent
      tags: [values]
      summary: Take a signed event from the aggregate's source
      description: >-
        Needs no token, but the signature that the aggregate's `webhook.verify` names: `Stripe-Signature`, `X-Hub-Signature-256`,
        `X-Shopify-Hmac-Sha256` or `webhook-signature`. A bad one is a 401, a body over 1 MiB a 413, and an aggregate without a webhook a 404.
      security: []
      parameters: [{$ref: "#/components/parameters/name"}]
      requestBody:
        required: true
        content:
          application/json: {schema: {description: "The event, byte for byte as it was signed."}}
          application/x-www-form-urlencoded: {schema: {type: object, required: [payload], properties: {payload: {type: string}}}}
      responses:
        "200": {$ref: "#/components/responses/Received"}
        "202": {$ref: "#/components/responses/Received"}
        default: {$ref: "#/components/responses/Failure"}

  /v1/aggregates/{name}/values/{id}:
    get:
      operationId: read
      tags: [values]
      summary: Read a value through the cache
      description: Needs `recalc:read`. An id that the source has no value for is a 404.
      parameters: [{$ref: "#/components/parameters/name"}, {$ref: "#/components/parameters/id"}, {$ref: "#/components/parameters/cacheControl"}]
      responses:
        "200":
          description: The value, as its aggregate defines it.
          content: {application/json: {schema: {$ref: "#/components/schemas/Success"}}}
        default: {$ref: "#/components/responses/Failure"}

  /v1/aggregates/{name}/values:
    get:
      operationId: readMany
      tags: [values]
      summary: Read many values through the cache
      description: Needs `recalc:read`. Misses are loaded together. An id that fails is only in `errors`, and fails no other.
      parameters:
        - {$ref: "#/components/parameters/name"}
        - {$ref: "#/components/parameters/cacheControl"}
        - {name: id, in: query, required: true, schema: {type: array, minItems: 1, maxItems: 200, items: {type: string}}}
      responses:
        "200":
          description: Each id's value or error.
          content:
            application/json:
              schema:
                allOf: [{$ref: "#/components/schemas/Success"}]
                properties:
                  data:
                    type: object
                    required: [values, errors]
                    properties:
                      values: {type: object, description: By id. Null means that the source has no value., additionalProperties: {nullable: true}}
                      errors:
                        type: object
                        additionalProperties: {type: object, required: [code, message], properties: {code: {type: string}, message: {type: string}}}
        default: {$ref: "#/components/responses/Failure"}

  /v1/queues:
    get:
      operationId: listQueues
      tags: [queues]
      summary: List the queues that the token may read
      description: Needs `recalc:read`.
      responses:
        "200":
          description: The queues, in the order of their definitions.
          content:
            application/json:
              schema:
                allOf: [{$ref: "#/components/schemas/Success"}]
                properties: {data: {type: array, items: {$ref: "#/components/schemas/Queue"}}}
        default: {$ref: "#/components/responses/Failure"}

  /v1/queues/{name}:
    get:
      operationId: showQueue
      tags: [queues]
      summary: Show a queue, and why it is not moving
      description: Needs `recalc:read`.
      parameters: [{$ref: "#/components/parameters/name"}]
      responses:
        "200":
          description: The queue, across the fleet.
          content:
            application/json:
              schema:
                allOf: [{$ref: "#/components/schemas/Success"}]
                properties: {data: {$ref: "#/components/schemas/Queue"}}
        default: {$ref: "#/components/responses/Failure"}

  /v1/queues/{name}/ids:
    get:
      operationId: listIDs
      tags: [queues]
      summary: List the ids in one state
      description: Needs `recalc:admin`, as do all the operations on a queue below.
      parameters:
        - {$ref: "#/components/parameters/name"}
        - {name: state, in: query, required: true, schema: {type: string, enum: [pending, due, running, retrying, background, dead]}}
        - {$ref: "#/components/parameters/cursor"}
        - {$ref: "#/components/parameters/limit"}
      responses:
        "200": {$ref: "#/components/responses/Page"}
        default: {$ref: "#/components/responses/Failure"}

  /v1/queues/{name}/ids/{id}:
    get:
      operationId: inspect
      tags: [queues]
      summary: Tell where an id is, and what the cache holds for it
      parameters: [{$ref: "#/components/parameters/name"}, {$ref: "#/components/parameters/id"}]
      responses:
        "200":
          description: The id's story. Its state is `idle` when it is not queued.
          content:
            application/json:
              schema:
                allOf: [{$ref: "#/components/schemas/Success"}]
                properties: {data: {$ref: "#/components/schemas/Story"}}
        default: {$ref: "#/components/responses/Failure"}

  /v1/queues/{name}/dead:
    get:
      operationId: listDead
      tags: [queues]
      summary: List the dead ids with their last errors
      parameters: [{$ref: "#/components/parameters/name"}, {$ref: "#/components/parameters/cursor"}, {$ref: "#/components/parameters/limit"}]
      responses:
        "200": {$ref: "#/components/responses/Page"}
        default: {$ref: "#/components/responses/Failure"}

  /v1/queues/{name}/dead/retry:
    post:
      operationId: retryDead
      tags: [queues]
      summary: Queue dead ids again, as far as the cap allows
      parameters: [{$ref: "#/components/parameters/name"}]
      requestBody: {$ref: "#/components/requestBodies/Selection"}
      responses:
        "200":
          description: How many were queued, and how many stay dead for lack of room.
          content:
            application/json:
              schema:
                allOf: [{$ref: "#/components/schemas/Success"}]
                properties: {data: {type: object, required: [retried, left], properties: {retried: {type: integer}, left: {type: integer}}}}
        default: {$ref: "#/components/responses/Failure"}

  /v1/queues/{name}/dead/drop:
    post:
      operationId: dropDead
      tags: [queues]
      summary: Forget dead ids
      parameters: [{$ref: "#/components/parameters/name"}]
      requestBody: {$ref: "#/components/requestBodies/Selection"}
      responses:
        "200":
          description: How many were dropped.
          content:
            application/json:
              schema:
                allOf: [{$ref: "#/components/schemas/Success"}]
                properties: {data: {type: object, required: [dropped], properties: {dropped: {type: integer}}}}
        default: {$ref: "#/components/responses/Failure"}

  /v1/queues/{name}/pause:
    post:
      operationId: pause
      tags: [queues]
      summary: Stop the fleet from draining; enqueues and reads go on
      parameters: [{$ref: "#/components/parameters/name"}]
      responses:
        "200": {$ref: "#/components/responses/Paused"}
        default: {$ref: "#/components/responses/Failure"}

  /v1/queues/{name}/resume:
    post:
      operationId: resume
      tags: [queues]
      summary: Undo a pause, and lift a hold that the source asked for
      parameters: [{$ref: "#/components/parameters/name"}]
      responses:
        "200": {$ref: "#/components/responses/Paused"}
        default: {$ref: "#/components/responses/Failure"}

  /v1/queues/{name}/sweep:
    post:
      operationId: sweep
      tags: [queues]
      summary: List every id and recompute it in the background
      description: An aggregate without a `sweep` is a 400.
      parameters: [{$ref: "#/components/parameters/name"}]
      responses:
        "202":
          description: The request is recorded; the sweep follows.
          content:
            application/json:
              schema:
                allOf: [{$ref: "#/components/schemas/Success"}]
                properties: {data: {type: object, required: [requested], properties: {requested: {type: boolean}}}}
        default: {$ref: "#/components/responses/Failure"}

  /v1/queues/{name}/refresh:
    post:
      operationId: refresh
      tags: [queues]
      summary: Start over, because any stored value may be wrong
      parameters: [{$ref: "#/components/parameters/name"}]
      responses:
        "202":
          description: A new generation has begun. With a `sweep`, a pass follows.
          content:
            application/json:
              schema:
                allOf: [{$ref: "#/components/schemas/Success"}]
                properties: {data: {type: object, required: [requested], properties: {requested: {type: boolean}}}}
        default: {$ref: "#/components/responses/Failure"}

  /v1/queues/{name}/verify:
    post:
      operationId: verify
      tags: [queues]
      summary: Compare the stored values with the source, and change nothing
      parameters:
        - {$ref: "#/components/parameters/name"}
        - {name: sample, in: query, description: How many ids to pick at random; all if it is left out., schema: {type: integer, minimum: 1}}
      responses:
        "200":
          description: >-
            One envelope on each line, a few times a second. Its `data` has `checked` and `total`. The last line has an
            `error`, or `done` with the lists `wrong`, `missing`, `orphaned` and `failed`. Hanging up ends the work.
          content: {application/x-ndjson: {}}
        default: {$ref: "#/components/responses/Failure"}

  /v1/queues/{name}/handback:
    post:
      operationId: handBack
      tags: [queues]
      summary: Pause the queue and return every waiting id to the pending set
      parameters: [{$ref: "#/components/parameters/name"}]
      responses:
        "200":
          description: How many ids were moved.
          content:
            application/json:
              schema:
                allOf: [{$ref: "#/components/schemas/Success"}]
                properties: {data: {type: object, required: [returned], properties: {returned: {type: integer}}}}
        default: {$ref: "#/components/responses/Failure"}

  /v1/queues/{name}/settings:
    parameters: [{$ref: "#/components/parameters/name"}]
    get:
      operationId: showSettings
      tags: [queues]
      summary: Show the overrides and the settings in force
      responses:
        "200": {$ref: "#/components/responses/Tuning"}
        default: {$ref: "#/components/responses/Failure"}
    patch:
      operationId: override
      tags: [queues]
      summary: Override some settings for the whole fleet
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Settings"}}}
      responses:
        "200": {$ref: "#/components/responses/Tuning"}
        default: {$ref: "#/components/responses/Failure"}
    delete:
      operationId: clearOverrides
      tags: [queues]
      summary: Return to the configured settings
      responses:
        "200": {$ref: "#/components/responses/Tuning"}
        default: {$ref: "#/components/responses/Failure"}

  /health:
    get:
      operationId: health
      tags: [replica]
      summary: Show that the replica lives
      security: []
      responses:
        "200":
          description: Always, also while the store is down.
          content:
            application/json:
              schema:
                allOf: [{$ref: "#/components/schemas/Success"}]
                properties: {data: {$ref: "#/components/schemas/Health"}}

  /ready:
    get:
      operationId: ready
      tags: [replica]
      summary: Tell whether the replica should get traffic
      description: Fails during shutdown and while the store refuses the login or a command, but not during an outage.
      security: []
      responses:
        "200":
          description: It should.
          content:
            application/json:
              schema:
                allOf: [{$ref: "#/components/schemas/Success"}]
                properties: {data: {type: object, required: [status], properties: {status: {type: string, enum: [ready]}}}}
        "503": {$ref: "#/components/responses/Failure"}

  /metrics:
    get:
      operationId: metrics
      tags: [replica]
      summary: Prometheus metrics
      security: []
      responses:
        "200": {description: The text format., content: {text/plain: {schema: {type: string}}}}

  /openapi.json:
    get:
      operationId: openAPI
      tags: [replica]
      summary: This document
      security: []
      responses:
        "200": {description: OpenAPI 3.0., content: {application/json: {schema: {type: object}}}}

components:
  securitySchemes:
    bearer:
      type: http
      scheme: bearer
      bearerFormat: JWT
      description: >-
        Needs `exp`. `scope`, `scp`, `roles` or `permissions` lists `recalc:read`, `recalc:enqueue` or `recalc:admin`, which covers all;
        `recalc:read:<name>` and `recalc:enqueue:<name>` cover one aggregate. `"type": "service"` may read and enqueue.

  parameters:
    name: {name: name, in: path, required: true, description: An aggregate., schema: {type: string}}
    id: {name: id, in: path, required: true, description: "Percent-encoded, its slashes too.", schema: {type: string}}
    cursor: {name: cursor, in: query, description: The `next` of the page before., schema: {type: string}}
    limit: {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 100}}
    cacheControl: {name: Cache-Control, in: header, description: "`no-cache` or `no-store` loads afresh and repairs the entry.", schema: {type: string}}

  requestBodies:
    Selection:
      required: true
      content:
        application/json:
          schema:
            oneOf:
              - {type: object, required: [ids], properties: {ids: {$ref: "#/components/schemas/GivenIDs"}}}
              - {type: object, required: [all], properties: {all: {type: boolean, enum: [true]}}}

  responses:
    Accepted:
      description: Every id will be recomputed from a read of the source that starts later.
      content:
        application/json:
          schema:
            allOf: [{$ref: "#/components/schemas/Success"}]
            properties:
              data:
                type: object
                required: [queued, scheduled]
                properties:
                  queued: {type: integer, description: The ids that were not already waiting.}
                  scheduled: {type: boolean, description: Whether this call opened a window.}
    Received:
      description: A 202 once the event's ids are accepted, or a 200 for an event that names none.
      content:
        application/json:
          schema:
            allOf: [{$ref: "#/components/schemas/Success"}]
            properties:
              data:
                type: object
                required: [ids, queued, background]
                properties:
                  ids: {type: integer, description: The different ids in the event.}
                  queued: {type: integer, description: Those that were not already waiting.}
                  background: {type: boolean, description: "The queue was full, so ids went to the background lane."}
    Page:
      description: Part of a listing. One of a changing queue may repeat an id.
      content:
        application/json:
          schema:
            allOf: [{$ref: "#/components/schemas/Success"}]
            properties:
              data:
                type: object
                required: [ids, next]
                properties:
                  ids: {type: array, items: {$ref: "#/components/schemas/QueuedID"}}
                  next: {type: string, description: The cursor of the next page; empty at the end.}
    Paused:
      description: The new state.
      content:
        application/json:
          schema:
            allOf: [{$ref: "#/components/schemas/Success"}]
            properties: {data: {type: object, required: [paused], properties: {paused: {type: boolean}}}}
    Tuning:
      description: The overrides kept in the store, and the settings that result.
      content:
        application/json:
          schema:
            allOf: [{$ref: "#/components/schemas/Success"}]
            properties:
              data:
                type: object
                required: [overrides, effective, ignored]
                properties:
                  overrides: {$ref: "#/components/schemas/Settings"}
                  effective: {$ref: "#/components/schemas/Settings"}
                  ignored: {type: string, description: Why the overrides are not in force; empty when they are.}
    Failure:
      description: A 400, 401, 403, 404, 405, 413, 431, 500, 502, 503 or 504.
      headers:
        Retry-After: {description: Seconds to wait; sent with every 503., schema: {type: integer}}
      content:
        application/json:
          schema:
            type: object
            required: [data, error]
            properties:
              data: {nullable: true, enum: [null]}
              error:
                type: object
                required: [code, message]
                properties:
                  code:
                    type: string
                    enum: [BAD_REQUEST, UNAUTHENTICATED, INVALID_TOKEN, FORBIDDEN, NOT_FOUND, METHOD_NOT_ALLOWED, PAYLOAD_TOO_LARGE,
                      UPSTREAM_ERROR, UPSTREAM_TIMEOUT, QUEUE_FULL, CACHE_UNAVAILABLE, OVERLOADED, NOT_READY, INTERNAL_ERROR]
                  message: {type: string}

  schemas:
    Success:
      type: object
      required: [data, error]
      properties: {data: {}, error: {nullable: true, enum: [null]}}
    GivenID:
      description: A string, or an integer taken digit for digit.
      oneOf: [{type: string, maxLength: 256}, {type: integer}]
    GivenIDs: {type: array, minItems: 1, maxItems: 1000, items: {$ref: "#/components/schemas/GivenID"}}
    Background: {type: boolean, default: false, description: "Recompute when there is room, and expire nothing."}
    CategoryStats:
      type: object
      required: [categoryId, productCount, totalStock, averagePrice, computedAt]
      properties:
        categoryId: {type: string}
        productCount: {type: integer}
        totalStock: {type: number}
        averagePrice: {type: number, nullable: true}
        computedAt: {type: string, format: date-time}
    Queue:
      type: object
      additionalProperties: false
      required: [name, ids, depth, capacity, pending, due, running, retrying, dead, background, oldestSeconds, lagSeconds, paused, workers,
        drainRate, secondsToEmpty, freshnessSeconds, stuck, source, hasSweep, pass, outbox, warnings]
      properties:
        name: {type: string}
        ids: {type: string, description: "The spellings of an id that it accepts: `text`, `token`, `integer`, `uuid` or `lowercase`."}
        depth: {type: integer, description: "What the cap counts: the live ids, pending and due."}
        capacity: {type: integer}
        pending: {type: integer}
        due: {type: integer}
        running: {type: integer}
        retrying: {type: integer, description: Ids whose last load failed.}
        dead: {type: integer}
        background: {type: integer, description: "Ids of sweeps, passes and backfills, which wait until there is room."}
        oldestSeconds: {type: number, description: The wait of the oldest pending or due id.}
        lagSeconds: {type: number, description: "The age of the oldest posted change that is not yet stored, through any retries."}
        paused: {type: boolean}
        workers: {type: integer}
        drainRate: {type: number, description: Ids finished a second.}
        secondsToEmpty: {type: number, nullable: true, description: Null while nothing drains.}
        freshnessSeconds: {type: number, description: From request to stored value for the latest ids.}
        stuck: {type: string, enum: ["", paused, no_worker, store_full, throttled, source_failing]}
        source:
          type: object
          required: [state, lastError, lastErrorAt, pace, heldUntil]
          properties:
            state: {type: string, enum: [ok, failing, throttled]}
            lastError: {type: string}
            lastErrorAt: {type: string, format: date-time, nullable: true}
            pace: {type: number, description: Calls a second that the fleet has learned to keep to after being throttled; 0 is none.}
            heldUntil: {type: string, format: date-time, nullable: true, description: The end of a pause that the source asked for.}
        hasSweep: {type: boolean, description: Whether the aggregate can list its ids.}
        pass:
          description: The pass over every id that is under way or owed.
          type: object
          nullable: true
          additionalProperties: false
          required: [reason, startedAt, listing, done, total, secondsLeft, lastError]
          properties:
            reason: {type: string, description: Why it runs.}
            startedAt: {type: string, format: date-time}
            listing: {type: boolean, description: "Ids are still being listed, so `total` may grow."}
            done: {type: integer}
            total: {type: integer}
            secondsLeft: {type: number, nullable: true, description: Null while the pass is not moving.}
            lastError: {type: string, description: Why the latest listing failed; empty if it did not.}
        outbox:
          description: The changes that PostgreSQL holds and that are yet to be relayed. Null for an aggregate that takes none from there.
          type: object
          nullable: true
          additionalProperties: false
          required: [rows, oldestSeconds, setAside]
          properties:
            rows: {type: integer}
            oldestSeconds: {type: number}
            setAside: {type: integer, description: Keys that could not be relayed.}
        warnings:
          description: What needs an operator, although the queue may be moving.
          type: array
          items:
            type: object
            required: [kind, message]
            properties:
              kind: {type: string, description: "A fixed word, such as `failing_ids`. The runbook has a row for each."}
              message: {type: string, description: "What is wrong, and what to do."}
    QueuedID:
      type: object
      required: [id, state, attempts, lastError, failedAt, retryAt]
      properties:
        id: {type: string}
        state: {type: string, enum: [idle, pending, due, running, retrying, background, dead]}
        attempts: {type: integer, description: The failures that were the id's own.}
        lastError: {type: string}
        failedAt: {type: string, format: date-time, nullable: true}
        retryAt: {type: string, format: date-time, nullable: true}
    Story:
      allOf: [{$ref: "#/components/schemas/QueuedID"}]
      required: [again, entry]
      properties:
        again: {type: boolean, description: A running id that was posted again.}
        entry:
          type: object
          additionalProperties: false
          required: [key, exists, absent, ageSeconds, ttlSeconds, loading]
          properties:
            key: {type: string}
            exists: {type: boolean}
            absent: {type: boolean, description: The entry records that the source has no value.}
            ageSeconds: {type: number, nullable: true}
            ttlSeconds: {type: number}
            loading: {type: boolean}
    Settings:
      type: object
      properties:
        ttl: {type: number, description: Seconds.}
        max_stale: {type: number, description: Seconds.}
        batch_delay: {type: number, description: Seconds.}
        concurrency: {type: integer}
        rate: {type: number, description: Calls a second across the fleet; 0 is no limit.}
    Health:
      type: object
      required: [status, service, cache]
      properties:
        status: {type: string, enum: [ok]}
        service: {type: string}
        cache:
          type: object
          additionalProperties: false
          required: [store, disabled, hits, misses, skipped]
          properties:
            store: {type: string, enum: [redis, memory]}
            disabled: {type: boolean, description: The store is marked down.}
            hits: {type: integer}
            misses: {type: integer}
            skipped: {type: integer}

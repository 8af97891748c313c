# yaml-language-server: $schema=../../internal/definition/schema.json
# An Elasticsearch search for many ids at once, paged by search_after, which unlike
# from goes past 10,000 hits. customer and orderId are keyword fields, and orderId is unique.
service: search
aggregates:
  customerSpend:
    source:
      url: ${ELASTICSEARCH_URL}/orders/_search
      headers: {Authorization: "ApiKey ${ELASTICSEARCH_KEY}"}
      body:
        query: {terms: {customer: "{ids}"}}
        _source: [customer, total, currency]
        sort: [{orderId: asc}]
        size: 1000
        track_total_hits: true
      bulk: {size: 100, id: /_source/customer}
      rows: /hits/hits
      paging: {cursor: {into: /search_after, last_row: /sort}}
      total: /hits/total/value
      require: {/timed_out: false, /_shards/failed: 0}
    fields:
      orders: {op: count}
      revenue: {op: sum, of: /_source/total, by: /_source/currency}

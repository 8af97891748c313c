# yaml-language-server: $schema=../../internal/definition/schema.json
# PostGraphile 4 (npx postgraphile@4 -c DATABASE_URL), on a marketplace with these tables:
#   sellers(id), orders(id, currency, placed_at), order_lines(id, order_id, seller_id, sku, price, quantity)
service: market
aggregates:
  sellerStats:
    source:
      url: &url ${GRAPHQL_URL:-http://localhost:5000}/graphql
      body:
        query: |
          query($seller: Int!, $after: Cursor) {
            lines: allOrderLines(condition: {sellerId: $seller}, first: 500, after: $after) {
              totalCount
              nodes { id sku price quantity order: orderByOrderId { id currency placedAt } }
              pageInfo { endCursor hasNextPage }
            }
          }
        variables: {seller: "{id:number}"}
      rows: /data/lines/nodes
      paging:
        cursor: {into: /variables/after, from: /data/lines/pageInfo/endCursor, more: /data/lines/pageInfo/hasNextPage}
    fields:
      orders: {op: distinct, of: /order/id}
      revenue: {op: sum, of: /price, times: /quantity, by: /order/currency}
      lastOrder: {op: max, of: /order/placedAt}
      last30Days: {op: distinct, of: /order/id, where: {/order/placedAt: {gte: now-30d}}}
      best: {op: sum, of: /quantity, by: /sku, top: 3}
    sweep:
      url: *url
      body:
        query: "query($after: Cursor) { allSellers(first: 500, after: $after) { nodes { id } pageInfo { endCursor hasNextPage } } }"
      rows: /data/allSellers/nodes
      paging:
        cursor: {into: /variables/after, from: /data/allSellers/pageInfo/endCursor, more: /data/allSellers/pageInfo/hasNextPage}
      id: /id

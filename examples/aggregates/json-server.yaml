# yaml-language-server: $schema=../../internal/definition/schema.json
# json-server 1.x, on the data beside this file:
#   npx json-server@1.0.0-beta.3 examples/aggregates/db.json
#   recalc try --config examples/aggregates/json-server.yaml customerSpend ada
service: shop
aggregates:
  customerSpend:
    source:
      url: ${API_URL:-http://localhost:3000}/orders?customer={id}&_per_page=2
      rows: /data
      paging: {page: {param: _page, start: 1}}
      match: /customer
    fields:
      orders: {op: count}
      revenue: {op: sum, of: /total, where: {/status: paid}, by: /currency}
      basket: {op: avg, of: /items, round: 2}
    sweep:
      url: ${API_URL:-http://localhost:3000}/customers
      id: /id

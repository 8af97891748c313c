# yaml-language-server: $schema=../../internal/definition/schema.json
# Django REST Framework links to the next page, and writes decimals as strings.
service: shop
aggregates:
  customerSpend:
    source:
      url: ${API_URL}/orders/?customer={id}
      headers: {Authorization: "Token ${API_TOKEN}"}
      rows: /results
      paging: {next: /next}
      total: /count
      match: /customer # Django ignores a filter that the view does not declare
    fields:
      orders: {op: count}
      revenue: {op: sum, of: /total}
      largest: {op: max, of: /total}

# yaml-language-server: $schema=../../internal/definition/schema.json
# Spring Data counts pages from 0, and may cut the size that is asked for.
service: warehouse
aggregates:
  stockLevel:
    source:
      url: ${API_URL}/stock?sku={id}&size=500&sort=id
      auth: service-jwt
      rows: /content
      paging: {page: {param: page, start: 0}}
    fields:
      units: {op: sum, of: /quantity}
      sites: {op: distinct, of: /site}
    refresh: keep

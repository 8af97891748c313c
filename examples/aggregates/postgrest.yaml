# yaml-language-server: $schema=../../internal/definition/schema.json
# PostgREST takes many ids in one call, and pages by offset.
service: ledger
aggregates:
  balance:
    source:
      url: ${API_URL}/entries?account=in.({ids})&select=id,account,amount&order=id
      headers: {Prefer: count=exact}
      paging: {offset: {param: offset}}
      bulk: {size: 100, id: /account}
    fields:
      balance: {op: sum, of: /amount}
    empty: zero

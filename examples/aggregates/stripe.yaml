# yaml-language-server: $schema=../../internal/definition/schema.json
# Stripe says has_more, and takes the last row's id as the cursor.
service: billing
aggregates:
  customerCharges:
    source:
      url: ${STRIPE_URL:-https://api.stripe.com}/v1/charges?customer={id}&limit=100
      auth: {bearer: "${STRIPE_KEY}"}
      rows: /data
      paging: &stripe
        cursor: {param: starting_after, last_row: /id, more: /has_more}
      match: /customer
      rate: 20/s
    fields:
      # A charge that is only authorized has succeeded too. The customer has paid captured less refunded.
      charges: {op: count, where: &paid {/status: succeeded, /captured: true}}
      captured: {op: sum, of: /amount_captured, where: *paid, by: /currency}
      refunded: {op: sum, of: /amount_refunded, where: *paid, by: /currency}
    empty: zero
    webhook: # subscribe to charge.succeeded, charge.failed, charge.captured, charge.refunded and charge.updated
      verify: stripe
      secret: ${STRIPE_WEBHOOK_SECRET}
      ids: [/data/object/customer, /data/previous_attributes/customer]
    sweep:
      schedule: "0 3 * * *"
      url: ${STRIPE_URL:-https://api.stripe.com}/v1/customers?limit=100
      rows: /data
      paging: *stripe
      id: /id

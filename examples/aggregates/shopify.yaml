# yaml-language-server: $schema=../../internal/definition/schema.json
# Shopify's Admin GraphQL API. An id is like gid://shopify/Customer/7. The token needs
# read_customers, read_orders and read_all_orders. Without the last, Shopify shows the last 60 days.
service: shop
aggregates:
  customerSpend:
    source:
      url: &url ${SHOP_URL}/admin/api/2026-10/graphql.json # https://NAME.myshopify.com
      headers: {X-Shopify-Access-Token: "${SHOPIFY_TOKEN}"}
      body:
        query: |
          query($customer: ID!, $after: String) {
            customer(id: $customer) {
              orders(first: 250, after: $after, sortKey: ID) {
                nodes { id test netPaymentSet { shopMoney { amount currencyCode } } }
                pageInfo { endCursor hasNextPage }
              }
            }
          }
        variables: {customer: "{id}"}
      rows: /data/customer/orders/nodes
      rows_optional: true # customer is null if there is none
      paging:
        cursor:
          into: /variables/after
          from: /data/customer/orders/pageInfo/endCursor
          more: /data/customer/orders/pageInfo/hasNextPage
      rate: 2/s
    fields:
      orders: {op: count, where: {/test: false}}
      paid: # received, less refunded
        {op: sum, of: /netPaymentSet/shopMoney/amount, by: /netPaymentSet/shopMoney/currencyCode, where: {/test: false}}
    # The sweep repairs what no event names: the customer of a deleted order, and the one that an order had before.
    webhook: # subscribe to orders/create and orders/updated
      verify: shopify
      secret: ${SHOPIFY_CLIENT_SECRET}
      ids: /customer/admin_graphql_api_id
    sweep:
      schedule: "0 3 * * *"
      url: *url
      body:
        query: "query($after: String) { customers(first: 250, after: $after) { nodes { id } pageInfo { endCursor hasNextPage } } }"
      rows: /data/customers/nodes
      paging:
        cursor: {into: /variables/after, from: /data/customers/pageInfo/endCursor, more: /data/customers/pageInfo/hasNextPage}
      id: /id

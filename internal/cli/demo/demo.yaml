service: shop
aggregates:
  categoryStats:
    source:
      url: ${SHOP_URL}/v1/products?category={id}
      rows: /data
    id_field: categoryId
    fields:
      productCount: {op: count}
      totalStock: {op: sum, of: /stock}
      averagePrice: {op: avg, of: /price, round: 2}
  customerSpend:
    source:
      url: ${SHOP_URL}/v1/orders?customer={id}
      rows: /data
    fields:
      orders: {op: count}
      revenue: {op: sum, of: /total, where: {/status: paid}, by: /currency}
    batch_delay: 3s
    concurrency: 2
    max_attempts: 1
    sweep: {url: "${SHOP_URL}/v1/customers", rows: /data}

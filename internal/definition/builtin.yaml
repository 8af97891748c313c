service: products-sync-service
aggregates:
  categoryStats:
    source:
      url: ${PRODUCTS_SERVICE_URL}/v1/products?category={id}
      auth: service-jwt
      rows: /data
    id_field: categoryId
    fields:
      productCount: {op: count}
      totalStock: {op: sum, of: /stock}
      averagePrice: {op: avg, of: /price, round: 2}

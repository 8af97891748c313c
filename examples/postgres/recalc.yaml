service: shop
aggregates:
  sellerStats:
    source:
      database: ${DATABASE_URL}
      query: |
        select s.id, s.name, count(o.id) as orders, coalesce(sum(o.total), 0) as revenue, max(o.placed_at) as "lastOrder"
        from sellers s left join orders o on o.seller_id = s.id
        where s.id in ({ids}) group by s.id
    watch: {sellers: id, orders: seller_id}
    sweep: {query: select id from sellers}
    materialize: true
    batch_delay: 0s

-- Counts the ids in every state, and changes nothing.
return redis.call('SCARD', pending) + redis.call('SCARD', due) + redis.call('HLEN', running)
  + redis.call('ZCARD', retrying) + redis.call('ZCARD', dead) + redis.call('SCARD', background)

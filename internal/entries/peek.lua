-- Describes one entry and changes nothing.
-- Reply: its value or '', its ms to live, and '1' if a lease lies beside it.
local value = redis.call('MGET', entry(1))[1] or ''
return { value, string.format('%d', redis.call('PTTL', entry(1))), tostring(redis.call('EXISTS', lease(1))) }

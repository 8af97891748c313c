-- Keeps the list of a service's queues, since no ACL of ours allows SCAN.
-- KEYS: a set of pending sets' names, which expires after a month unused.
-- ARGV: 'add' or 'remove', then names. Reply: all the names. Safe to repeat.
local registry = KEYS[1]

-- Nothing else would mend a key of the wrong type.
if type(redis.pcall('SCARD', registry)) ~= 'number' then redis.call('DEL', registry) end
redis.call(ARGV[1] == 'add' and 'SADD' or 'SREM', registry, unpack(ARGV, 2))
redis.call('EXPIRE', registry, 30 * 24 * 3600)
return redis.call('SMEMBERS', registry)

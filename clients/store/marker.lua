-- Gives the replicas a write to acknowledge, and leaves nothing behind.
-- KEYS: a key of no other use. Reply: 1. Safe to repeat.
--
-- A full server refuses a script only if its first write can grow memory.
redis.call('DEL', KEYS[1])
redis.call('SET', KEYS[1], '')
return redis.call('DEL', KEYS[1])

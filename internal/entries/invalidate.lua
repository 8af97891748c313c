-- Deletes the entries and their leases, so no load under way can be stored.
-- Reply: how many entries there were. Safe to repeat.
redis.call('DEL', unpack(KEYS, n + 1, 2 * n))
return redis.call('DEL', unpack(KEYS, 1, n))

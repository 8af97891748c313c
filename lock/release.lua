-- Frees the caller's lock. Safe to repeat.
-- KEYS: lock. ARGV: token. Reply: 1, or 0 if the lock is not the caller's.
local lock, token = KEYS[1], ARGV[1]

if redis.pcall('GET', lock) ~= token then return 0 end
return redis.call('DEL', lock)

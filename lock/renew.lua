-- Extends the caller's lock. Safe to repeat.
-- KEYS: lock. ARGV: token, seconds. Reply: 1, or 0 if the lock is not the caller's.
local lock, token, seconds = KEYS[1], ARGV[1], ARGV[2]

if redis.pcall('GET', lock) ~= token then return 0 end
return redis.call('EXPIRE', lock, seconds)

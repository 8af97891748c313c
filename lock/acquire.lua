-- Takes the lock if it is free or already the caller's.
-- KEYS: lock. ARGV: token, seconds. Reply: 1 if the caller now holds it, else 0.
local lock, token, seconds = KEYS[1], ARGV[1], ARGV[2]

if redis.call('SET', lock, token, 'NX', 'EX', seconds) then return 1 end
-- No owner leaves a lock without a TTL, and nothing else would ever free it.
if redis.pcall('GET', lock) == token or redis.call('TTL', lock) == -1 then
  redis.call('SET', lock, token, 'EX', seconds)
  return 1
end
return 0

-- Changes fields of a hash, provided that others still hold what the caller read.
-- KEYS: the hash. ARGV: a count; that many pairs of a field and what it must
-- hold; then pairs of a field and its new value. '' stands for no field.
-- Reply: the hash as pairs, or nothing if a field differed. Safe to repeat.
local key, changes = KEYS[1], 2 * tonumber(ARGV[1]) + 2

-- The removal lets a full server run the rest.
redis.call('HDEL', key, '')
for i = 2, changes - 1, 2 do
  if (redis.call('HGET', key, ARGV[i]) or '') ~= ARGV[i + 1] then return {} end
end
for i = changes, #ARGV, 2 do
  if ARGV[i + 1] == '' then
    redis.call('HDEL', key, ARGV[i])
  else
    redis.call('HSET', key, ARGV[i], ARGV[i + 1])
  end
end
return redis.call('HGETALL', key)

-- Records that a version of an aggregate is live, and marks silent ones as gone.
-- KEYS: a hash of version -> "time description", or "gone".
-- ARGV: version, description, ms of silence after which a version has gone.
-- Reply: 1 if the caller's version has missed changes. That is kept in the field
-- missed:VERSION until the caller removes it, so a repeat is safe.
local key, version, description, silence = KEYS[1], ARGV[1], ARGV[2], tonumber(ARGV[3])

local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
-- The removal lets a full server run the rest.
if type(redis.pcall('HDEL', key, '')) ~= 'number' then redis.call('DEL', key) end
local all, missed = redis.call('HGETALL', key), 'missed:' .. version
for i = 1, #all, 2 do
  local field, value = all[i], all[i + 1]
  if field == version then
    if value == 'gone' then redis.call('HSET', key, missed, 1) end
  elseif tonumber(field) and value ~= 'gone' and now - (tonumber(string.match(value, '^%d+') or '') or 0) > silence then
    redis.call('HSET', key, field, 'gone')
  end
end
redis.call('HSET', key, version, string.format('%d %s', now, description))
return redis.call('HEXISTS', key, missed)

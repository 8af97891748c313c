-- Records that a version of an aggregate is live, and marks silent ones as gone.
-- KEYS: a hash of version -> "time description", or "gone".
-- ARGV: version, description, ms of silence after which a version has gone.
-- Reply: 1 if the caller's version had been marked as gone. Safe to repeat, but
-- for the reply.
local key, version, description, silence = KEYS[1], ARGV[1], ARGV[2], tonumber(ARGV[3])

local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
-- The removal lets a full server run the rest.
if type(redis.pcall('HDEL', key, '')) ~= 'number' then redis.call('DEL', key) end
local all, wasGone = redis.call('HGETALL', key), 0
for i = 1, #all, 2 do
  if all[i] == version then
    wasGone = all[i + 1] == 'gone' and 1 or 0
  elseif all[i + 1] ~= 'gone' and now - (tonumber(string.match(all[i + 1], '^%d+') or '') or 0) > silence then
    redis.call('HSET', key, all[i], 'gone')
  end
end
redis.call('HSET', key, version, string.format('%d %s', now, description))
return wasGone

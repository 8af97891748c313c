-- Records that a version of an aggregate is live, and marks silent ones as gone.
-- KEYS: a hash of version -> "time description", or "gone".
-- ARGV: version, description, ms of silence after which a version has gone,
-- and 'true' if the caller has been on the list before.
-- Reply: 'gone' or 'lost' if the version was off the list, and so may have missed
-- changes; otherwise ''. That is kept in the field missed:VERSION until the caller
-- removes it, so a repeat is safe.
local key, version, description, silence = KEYS[1], ARGV[1], ARGV[2], tonumber(ARGV[3])

local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
-- The removal lets a full server run the rest.
if type(redis.pcall('HDEL', key, '')) ~= 'number' then redis.call('DEL', key) end
local own, missed = redis.call('HGET', key, version), 'missed:' .. version
if own == 'gone' or not own and ARGV[4] == 'true' then redis.call('HSET', key, missed, own or 'lost') end
redis.call('HSET', key, version, string.format('%d %s', now, description))

local all = redis.call('HGETALL', key)
for i = 1, #all, 2 do
  local heard = tonumber(string.match(all[i + 1], '^%d+') or '') or 0
  if tonumber(all[i]) and all[i + 1] ~= 'gone' and now - heard > silence then redis.call('HSET', key, all[i], 'gone') end
end
return { redis.call('HGET', key, missed) or '' }

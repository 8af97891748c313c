-- Reads or changes the record of an aggregate's sweeps.
-- KEYS: a hash of covered, when the last finished sweep began, and asked, when
-- one was last asked for.
-- ARGV: 'read', 'ask', or 'done' and when that sweep began.
-- Reply: now, covered, asked, in the server's Unix ms. Safe to repeat.
local record, action = KEYS[1], ARGV[1]

-- Nothing else would mend a key of the wrong type.
if type(redis.pcall('HLEN', record)) ~= 'number' then redis.call('DEL', record) end
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local times = redis.call('HMGET', record, 'covered', 'asked')
local covered, asked = tonumber(times[1]), tonumber(times[2]) or 0
if action == 'read' and covered then return { now, covered, asked } end

-- A new schedule counts from now, and owes no earlier tick.
covered = covered or now
if action == 'ask' then asked = math.max(now, covered + 1) end
if action == 'done' then covered = math.max(covered, tonumber(ARGV[2])) end
-- The removal lets a full server run the rest.
redis.call('HDEL', record, '')
redis.call('HSET', record, 'covered', covered, 'asked', asked)
return { now, covered, asked }

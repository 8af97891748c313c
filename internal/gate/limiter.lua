-- Books calls to a source, and shares its Retry-After.
-- KEYS: state (hash of free and held: the times of the next call and of the
--   hold's end; and rate), callers (sorted set of replicas, by their latest booking).
-- ARGV: replica, cost (what the calls take at the rate; 0 books nothing),
--   patience (nothing is booked further ahead), hold (0 asks for none), rate.
-- Times are in milliseconds. Reply: microseconds until the calls may go,
--   microseconds left of the hold, and how many replicas have booked lately.
-- A repeat books twice, which only slows the calls.
local state, callers = KEYS[1], KEYS[2]
local replica, cost, patience, hold = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3]), tonumber(ARGV[4])
local rate = tonumber(ARGV[5])
local lately, slack = 60000, 20

-- Nothing else would mend a key of the wrong type.
if type(redis.pcall('HLEN', state)) ~= 'number' then redis.call('DEL', state) end
if type(redis.pcall('ZCARD', callers)) ~= 'number' then redis.call('DEL', callers) end

local clock = redis.call('TIME')
local now = clock[1] * 1000 + clock[2] / 1000
local saved = redis.call('HMGET', state, 'free', 'held', 'rate')
local free, held = tonumber(saved[1]) or 0, tonumber(saved[2]) or 0
-- What was booked at a lower rate may lie hours ahead.
if cost > 0 and rate > (tonumber(saved[3]) or rate) then free = math.min(free, now + cost) end
if hold > 0 then held = math.max(held, now + hold) end

-- The slack makes up for a caller that comes a moment late.
local start, replicas = math.max(free, held, now - slack), 0
local books = cost > 0 and start - now <= patience
if books then
  free = start + cost
  redis.call('HSET', state, 'rate', ARGV[5])
  redis.call('ZREMRANGEBYSCORE', callers, '-inf', math.floor(now - lately))
  redis.call('ZADD', callers, math.floor(now), replica)
  redis.call('PEXPIRE', callers, lately)
  replicas = redis.call('ZCARD', callers)
end
if books or hold > 0 then
  redis.call('HSET', state, 'free', string.format('%.3f', free), 'held', string.format('%.3f', held))
  redis.call('PEXPIRE', state, math.ceil(math.max(free, held, now) - now) + 1000)
end
return {math.ceil((start - now) * 1000), math.ceil(math.max(held - now, 0) * 1000), replicas}

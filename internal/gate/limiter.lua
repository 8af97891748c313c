-- Keeps a source's rate, learned pace and hold for the whole fleet.
-- KEYS: state, a hash of free, when the next call may go; held, when the hold
--   ends; next:LANE, when a lane's share is due again; pace; slowed, when the pace
--   was last lowered; steady, until when it rises slowly. callers, a sorted set of
--   replicas by their latest booking.
-- ARGV: an action and its arguments. Times are in milliseconds.
--   'read'
--   'book', replica, lane, most calls, rate or 0, the caller's round trip
--   'hold', how long
--   'slow', the calls a second that the caller was lately served, or 0
--   'lift'
-- Reply: the time left of the hold; the pace or 0; and for 'book', how many calls
--   were booked, the time until the first, the time between them, the time until
--   it is worth asking again, and how many replicas have booked lately.
-- A repeat books twice, which only slows the calls.
local state, callers, action = KEYS[1], KEYS[2], ARGV[1]

-- A lane may book turns up to its ahead, in ms from now. A busy live lane books
-- the next 300 ms, so the first free turn is too far off for the other lanes. They
-- then get a turn only when their share of the rate is due.
local lanes = {
  live = { ahead = 300 },
  readers = { ahead = 150, share = 0.45 },
  retry = { ahead = 75, share = 0.05 },
  background = { ahead = 25, share = 0.11 },
}
-- slack makes up for a caller that comes a moment late.
local lately, slack = 60000, 20

local clock = redis.call('TIME')
local now = clock[1] * 1000 + clock[2] / 1000
local function text(number) return string.format('%.3f', number) end

local share = 'next:' .. (ARGV[3] or '')
local saved = redis.pcall('HMGET', state, 'free', 'held', 'pace', 'slowed', 'steady', share)
-- Nothing else would mend a key of the wrong type.
if not saved or saved.err then saved = { redis.call('DEL', state) and 0 } end
local free, held, slowed = tonumber(saved[1]) or 0, tonumber(saved[2]) or 0, tonumber(saved[4]) or 0
-- A pace is forgotten a minute after the source last objected.
local pace = now - math.max(slowed, held) < lately and tonumber(saved[3]) or 0
local reply = {}

local function save(...)
  redis.call('HSET', state, 'free', text(free), 'held', text(held), 'pace', text(pace), ...)
  redis.call('PEXPIRE', state, math.ceil(math.max(free, held, now) - now) + (pace > 0 and lately or 1000))
end

local function countCaller(replica)
  if type(redis.pcall('ZADD', callers, math.floor(now), replica)) ~= 'number' then return redis.call('DEL', callers) end
  redis.call('ZREMRANGEBYSCORE', callers, '-inf', math.floor(now - lately))
  redis.call('PEXPIRE', callers, lately)
  return redis.call('ZCARD', callers)
end

local function book(replica, lane, most, rate, trip)
  local limit = math.min(rate > 0 and rate or math.huge, pace > 0 and pace or math.huge)
  if limit == math.huge then return { most, 0, 0, 0, 0 } end
  local gap = 1000 / limit
  -- What was booked at a lower rate may lie hours ahead.
  if free > now + 2000 + 2 * trip + 8 * gap then free = now end
  local first = math.max(free, now - slack)
  local reach = lane.ahead + 1.5 * trip + (lane.share and 0 or math.min(gap, 1000))
  local calls = math.max(math.floor((now + reach - first) / gap) + 1, 0)
  local due = lane.share and math.min(tonumber(saved[6]) or 0, now + gap / lane.share + 1000) or math.huge
  if due <= now and first - now < 5000 then calls = math.max(calls, math.floor(lane.share * (slack + trip) / gap), 1) end
  calls = math.min(calls, most)
  local replicas = 0
  if calls > 0 then
    free, replicas = first + calls * gap, countCaller(replica)
    -- Each call raises the pace: by 4% a second while it is steady, and then by half.
    if pace > 0 and pace == limit then pace = pace + calls * (now < (tonumber(saved[5]) or 0) and 0.04 or 0.4) end
    if lane.share then due = math.max(math.min(due, now), now - slack - trip) + calls * gap / lane.share end
    save(share, text(lane.share and due or 0))
  end
  return { calls, first - now, gap, math.min(free - reach, math.max(due, free - 5000)) - now, replicas }
end

if action == 'book' and held <= now then
  reply = book(ARGV[2], lanes[ARGV[3]], tonumber(ARGV[4]), tonumber(ARGV[5]), tonumber(ARGV[6]))
elseif action == 'book' then
  reply = { 0, 0, 0, held - now, 0 }
elseif action == 'hold' then
  -- The throttling before a hold has left the pace too low, so it may rise fast afterwards.
  held = math.max(held, now + ARGV[2])
  save('steady', 0)
elseif action == 'slow' and pace == 0 then
  -- The caller knows only its own part of what the fleet was served. That is too
  -- low a pace, so it rises fast at first.
  pace = math.max(tonumber(ARGV[2]), 2)
  save('slowed', text(now), 'steady', 0)
elseif action == 'slow' and now - slowed > math.max(500, 2000 / pace) then
  -- The calls that were under way at the last lowering say nothing of the new pace.
  pace = math.max(pace * 0.75, 0.5)
  save('slowed', text(now), 'steady', text(now + 10000))
elseif action == 'lift' then
  held, pace = 0, 0
  redis.call('HDEL', state, 'held', 'pace')
end

for i, number in ipairs(reply) do reply[i] = text(number) end
return { text(math.max(held - now, 0)), text(pace), unpack(reply) }

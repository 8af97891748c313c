-- Admits each request whole, or not at all if it would pass the cap.
-- ARGV: the cap; the window in ms; '1' to wake a worker when a window opens;
-- then for each request, its number of ids and the ids.
-- Reply: for each request, how many ids were not waiting yet or -1 if it was
-- refused, and 1 if it opened a window. A repeat is safe.
--
-- The first write grows memory, so a full server refuses the whole script.
local waiting, sealed = redis.call('SCARD', pending), redis.call('SCARD', due)
local room, window = tonumber(ARGV[1]) - waiting - sealed, tonumber(ARGV[2])
local otherLanes = redis.call('EXISTS', failures, background) > 0

-- Returns the distinct ids that are not due. A due id is claimed, and so read,
-- after this request.
local function uncovered(ids)
  local seen, rest = {}, {}
  for _, id in ipairs(ids) do
    if not seen[id] and (sealed == 0 or redis.call('SISMEMBER', due, id) == 0) then rest[#rest + 1] = id end
    seen[id] = true
  end
  return rest
end

-- Splits off the ids that wait after a failure of their own, with their records.
local function byLane(ids)
  local live, failing = {}, {}
  for i, record in ipairs(redis.call('HMGET', failures, unpack(ids))) do
    local id = ids[i]
    if record and (redis.call('ZSCORE', dead, id) or attemptsIn(record) > 0 and redis.call('ZSCORE', retrying, id)) then
      failing[#failing + 1] = { id, record }
    else
      live[#live + 1] = id
    end
  end
  return live, failing
end

-- A failing id stays in the retry lane, where it is tried within a window.
-- Returns 1 if it was not there yet.
local function hasten(id, record)
  local now = clock()
  local added = redis.call('ZADD', retrying, math.min(tonumber(redis.call('ZSCORE', retrying, id)) or math.huge, now + window), id)
  redis.call('ZADD', requested, 'NX', now, id)
  revive(id, record)
  return added
end

local function admit(ids)
  local failing, queued = {}, 0
  if sealed > 0 or otherLanes or #ids > room then ids = uncovered(ids) end
  if otherLanes and #ids > 0 then ids, failing = byLane(ids) end
  if #ids > room then
    local new = #ids
    for _, id in ipairs(ids) do new = new - redis.call('SISMEMBER', pending, id) end
    if new > math.max(room, 0) then return -1 end
  end
  if #ids > 0 then
    queued = redis.call('SADD', pending, unpack(ids))
    waiting, room = waiting + queued, room - queued
    if otherLanes then
      if redis.call('SREM', background, unpack(ids)) > 0 then redis.call('SREM', changed, unpack(ids)) end
      redis.call('ZREM', retrying, unpack(ids))
    end
  end
  for _, failed in ipairs(failing) do queued = queued + hasten(unpack(failed)) end
  return queued
end

local reply, at = {}, 4
while at <= #ARGV do
  local count, wasEmpty = tonumber(ARGV[at]), waiting == 0
  reply[#reply + 1] = admit({ unpack(ARGV, at + 1, at + count) })
  local opens = wasEmpty and waiting > 0
  if opens then openWindow(clock()) end
  if opens and ARGV[3] == '1' and redis.call('EXISTS', wake) == 0 then
    redis.pcall('LPUSH', wake, '') -- Polling makes up for a refusal.
    redis.call('PEXPIRE', wake, 250)
  end
  reply[#reply + 1] = opens and 1 or 0
  at = at + count + 1
end
return reply

-- Admits each request whole, or not at all if it would pass the limit.
-- ARGV: limit; then for each request, its number of ids and the ids.
-- Reply: for each request, how many ids took new room or -1 if it was refused,
-- and 1 if it opened a window. A repeat is safe.
--
-- The first write is the SADD, so a full server refuses the whole script.
local waiting, sealed = redis.call('SCARD', pending), redis.call('SCARD', due)
local room = tonumber(ARGV[1]) - waiting - sealed - redis.call('ZCARD', retrying)
local troubled = redis.call('HLEN', failures) > 0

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

-- Returns those of ids that are retrying, and those that are dead.
local function failed(ids)
  local backingOff, parked = {}, {}
  for i, record in ipairs(troubled and redis.call('HMGET', failures, unpack(ids)) or {}) do
    if record and redis.call('ZSCORE', retrying, ids[i]) then
      backingOff[#backingOff + 1] = ids[i]
    elseif record and redis.call('ZSCORE', dead, ids[i]) then
      parked[#parked + 1] = ids[i]
    end
  end
  return backingOff, parked
end

local function admit(ids)
  if sealed > 0 or troubled or #ids > room then ids = uncovered(ids) end
  if #ids == 0 then return 0 end
  local backingOff, parked = failed(ids)
  if #ids > room then
    local new = #ids - #backingOff
    for _, id in ipairs(ids) do new = new - redis.call('SISMEMBER', pending, id) end
    if new > math.max(room, 0) then return -1 end
  end
  local added = redis.call('SADD', pending, unpack(ids))
  waiting = waiting + added
  -- A retrying id keeps its attempts; a dead one starts afresh.
  if #backingOff > 0 then added = added - redis.call('ZREM', retrying, unpack(backingOff)) end
  if #parked > 0 then
    redis.call('ZREM', dead, unpack(parked))
    redis.call('HDEL', failures, unpack(parked))
  end
  room = room - added
  return math.max(added, 0)
end

local reply, at = {}, 2
while at <= #ARGV do
  local count, wasEmpty = tonumber(ARGV[at]), waiting == 0
  reply[#reply + 1] = admit({ unpack(ARGV, at + 1, at + count) })
  local opens = wasEmpty and waiting > 0
  if opens then openWindow(clock()) end
  reply[#reply + 1] = opens and 1 or 0
  at = at + count + 1
end
return reply

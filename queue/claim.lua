-- Takes ids from one lane. The live lane first offers an expired claim of any lane.
-- ARGV: a new name for the claim; the lane; most ids; ids in a call of the
-- source; claim ms; alone ('true' if the caller can take an id that must run alone).
-- Reply: '1' if there may be more to claim; the token; how often these ids'
-- claims have expired; ms since they were asked for; how many of them, which come
-- first, have failed before; for each of those, its attempts and its own ms; the ids.
-- Never repeated. If the reply is lost, nobody renews the claim and it expires.
local name, lane, want, bulk = ARGV[1], ARGV[2], tonumber(ARGV[3]), tonumber(ARGV[4])
local ttl, alone = tonumber(ARGV[5]), ARGV[6] == 'true'

if redis.call('HEXISTS', settings, 'paused') == 1 then return { '0', '', '0', '0', '0' } end
checkTypes()
despiteFull()
local now, anyFailed = clock(), redis.call('EXISTS', failures) == 1
local asked = lane == 'live' and tonumber(redis.call('HGET', meta, 'since')) or now

local function hold(holder, ids, expiries, deadline)
  local token = holder .. '/' .. lane .. '/' .. int(asked)
  if #ids == 0 then return token end
  local fields = {}
  for i, id in ipairs(ids) do fields[2 * i - 1], fields[2 * i] = id, token end
  redis.call('HSET', running, unpack(fields))
  redis.call('HSET', batches, token, cjson.encode(ids), token .. ':held', #ids, token .. ':expiries', expiries)
  redis.call('ZADD', claims, deadline, token)
  return token
end

local function takeOver(old, waiting)
  local ids = idsOf(old)
  local expiries = (tonumber(redis.call('HGET', batches, old .. ':expiries')) or 0) + (waiting and 0 or 1)
  forget(old)
  lane, asked = originOf(old)
  asked = asked or now
  if waiting or expiries < 2 then return ids, expiries end
  -- One of these may be what kills its worker, so each gets a claim of its own.
  for i, id in ipairs(ids) do hold(name .. '.' .. i, { id }, expiries, 0) end
  return {}, 0
end

-- Splits off the ids that are running. Their loads may be older than this request.
local function notRunning(ids)
  local free, busy = {}, {}
  for i, holder in ipairs(#ids > 0 and redis.call('HMGET', running, unpack(ids)) or {}) do
    if holder then busy[#busy + 1] = ids[i] else free[#free + 1] = ids[i] end
  end
  return free, busy
end

-- Moves the ids whose last failure was their own to the retry lane, and returns
-- those that may run in this lane.
local function notFailing(ids)
  if not anyFailed or #ids == 0 then return ids end
  local rest = {}
  for i, record in ipairs(redis.call('HMGET', failures, unpack(ids))) do
    local id = ids[i]
    if attemptsIn(record) > 0 or record and redis.call('ZSCORE', dead, id) then
      if lane == 'live' or not redis.call('ZSCORE', retrying, id) then redis.call('ZADD', retrying, now, id) end
      redis.call('ZADD', requested, 'NX', asked, id)
      revive(id, record)
    elseif lane == 'live' then
      if record then redis.call('ZREM', retrying, id) end
      rest[#rest + 1] = id
    elseif not (record and redis.call('ZSCORE', retrying, id)) then
      -- A retrying id stays there, or a posted change could sink to the background lane.
      rest[#rest + 1] = id
    end
  end
  return rest
end

-- Each of these returns ids, and whether to ask for more.
local take = {}

function take.live()
  local free, busy = notRunning(redis.call('SPOP', due, want))
  toPending(busy, now)
  return notFailing(free), redis.call('EXISTS', due) == 1
end

-- Ids that are known to have changed go before those of a pass or a backfill.
function take.changed()
  lane, asked = 'changed', tonumber(redis.call('HGET', meta, 'changed')) or now
  local ids = redis.call('SPOP', changed, want)
  redis.call('SREM', background, unpack(ids))
  local free, busy = notRunning(ids)
  for _, id in ipairs(busy) do
    if redis.call('SISMEMBER', due, id) == 0 then toPending({ id }, now) end
  end
  return notFailing(free), redis.call('EXISTS', background) == 1
end

function take.background()
  if redis.call('EXISTS', changed) == 1 then return take.changed() end
  local free, busy = notRunning(redis.call('SPOP', background, want))
  if #busy > 0 then redis.call('SADD', background, unpack(busy)) end
  return notFailing(free), #free > 0 and redis.call('SCARD', background) > #busy
end

function take.retry()
  local rested, room = {}, want
  for _, id in ipairs(redis.call('ZRANGEBYSCORE', retrying, '-inf', now, 'LIMIT', 0, want)) do
    if room <= 0 then break end
    -- An id that has used an attempt takes a whole call.
    rested[#rested + 1], room = id, room - (attemptsIn(redis.call('HGET', failures, id)) > 0 and bulk or 1)
  end
  if #rested > 0 then redis.call('ZREM', retrying, unpack(rested)) end
  local free, busy = notRunning(rested)
  toPending(busy, now)
  return free, room <= 0
end

local ids, expiries, more = {}, 0, true
local expired = lane == 'live' and redis.call('ZRANGEBYSCORE', claims, alone and 0 or 1, now, 'WITHSCORES', 'LIMIT', 0, 1) or {}
if #expired > 0 then
  ids, expiries = takeOver(expired[1], tonumber(expired[2]) == 0)
else
  ids, more = take[lane]()
end
if #ids == 0 then tidy() end

local reply, failed = { more and '1' or '0', hold(name, ids, expiries, now + ttl), int(expiries), int(now - asked), '' }, 0
for i, record in ipairs(anyFailed and #ids > 0 and redis.call('HMGET', failures, unpack(ids)) or {}) do
  if record then
    reply[#reply + 1] = int((attemptsIn(record)))
    reply[#reply + 1] = int(now - (tonumber(redis.call('ZSCORE', requested, ids[i])) or asked))
    failed = failed + 1
    ids[i], ids[failed] = ids[failed], ids[i]
  end
end
reply[5] = int(failed)
for _, id in ipairs(ids) do reply[#reply + 1] = id end
return reply

-- Takes an expired claim if there is one, and otherwise pops due ids.
-- ARGV: a new token, most ids to pop, claim ms, alone ('true' if the caller can
-- take an id that must run alone).
-- Reply: '1' if there may be more to claim; how often these ids' claims have
-- expired; ms since their window opened; how many of the ids, which come first,
-- have used an attempt; the ids.
-- Never repeated. If the reply is lost, nobody renews the claim and it expires.
local token, want, ttl, alone = ARGV[1], ARGV[2], tonumber(ARGV[3]), ARGV[4] == 'true'

if redis.call('HEXISTS', settings, 'paused') == 1 then return { '0', '0', '0', '0' } end
checkTypes()
despiteFull()
local now = clock()

local function hold(holder, ids, expiries, deadline)
  if #ids == 0 then return end
  local fields = {}
  for i, id in ipairs(ids) do fields[2 * i - 1], fields[2 * i] = id, holder end
  redis.call('HSET', running, unpack(fields))
  redis.call('HSET', batches, holder, cjson.encode(ids), holder .. ':held', #ids, holder .. ':expiries', expiries)
  redis.call('ZADD', claims, deadline, holder)
end

local function takeOver(old, waiting)
  local ids = idsOf(old)
  local expiries = (tonumber(redis.call('HGET', batches, old .. ':expiries')) or 0) + (waiting and 0 or 1)
  forget(old)
  if waiting or expiries < 2 then return ids, expiries end
  -- One of these may be what kills its worker, so each gets a claim of its own.
  for i, id in ipairs(ids) do hold(token .. '.' .. i, { id }, expiries, 0) end
  return {}, 0
end

local function pop()
  local ids, free, busy = redis.call('SPOP', due, want), {}, {}
  if #ids == 0 then return ids end
  for i, holder in ipairs(redis.call('HMGET', running, unpack(ids))) do
    if holder then busy[#busy + 1] = ids[i] else free[#free + 1] = ids[i] end
  end
  -- The load of an id running elsewhere may be older than this request for it.
  toPending(busy, now)
  return free
end

local ids, expiries, more
local expired = redis.call('ZRANGEBYSCORE', claims, alone and 0 or 1, now, 'WITHSCORES', 'LIMIT', 0, 1)
if #expired > 0 then
  ids, expiries = takeOver(expired[1], tonumber(expired[2]) == 0)
  more = true
else
  ids, expiries = pop(), 0
  more = redis.call('EXISTS', due) == 1
end
hold(token, ids, expiries, now + ttl)

local suspects = 0
if #ids > 0 and redis.call('EXISTS', failures) == 1 then
  for i, record in ipairs(redis.call('HMGET', failures, unpack(ids))) do
    if record then
      -- A plain SADD to pending leaves the id's older state behind.
      redis.call('ZREM', retrying, ids[i])
      if redis.call('ZREM', dead, ids[i]) == 1 then redis.call('HDEL', failures, ids[i]) end
    end
    -- An id that was only throttled is no suspect: a call for each would multiply the calls.
    if record and string.sub(record, 1, 2) ~= '0 ' then
      suspects = suspects + 1
      ids[i], ids[suspects] = ids[suspects], ids[i]
    end
  end
end

local since = tonumber(redis.call('HGET', meta, 'since')) or now
if #ids == 0 then tidy() end
return { more and '1' or '0', int(expiries), int(now - since), int(suspects), unpack(ids) }

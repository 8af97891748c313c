-- Ends the running of ids that are still held under the given tokens.
-- ARGV: most attempts, most dead ids, when the caller's last successful load
-- began, a jitter factor; then groups of token, outcome, error, count, ids.
-- Reply: how many dead ids were dropped to make room, then the ids parked.
-- A repeat does nothing, since the ids are no longer held.
--
-- It never removes an id from pending or due:
--   worker:   claims 7, reads version 1
--   producer: writes version 2, adds 7
--   worker:   settles 7
local maxAttempts, maxDead, healthy, jitter = tonumber(ARGV[1]), tonumber(ARGV[2]), tonumber(ARGV[3]), tonumber(ARGV[4])

checkTypes()
despiteFull()
local now, reply = clock(), { '0' }
healthy = math.max(healthy, tonumber(redis.call('HGET', meta, 'healthy')) or 0)
redis.call('HSET', meta, 'healthy', healthy)

local function waiting(id)
  return redis.call('SISMEMBER', pending, id) == 1 or redis.call('SISMEMBER', due, id) == 1
end

local function notWaiting(ids)
  local rest = {}
  for _, id in ipairs(ids) do
    if not waiting(id) then rest[#rest + 1] = id end
  end
  return rest
end

local function fail(id, outcome, why)
  local attempts, before = string.match(redis.call('HGET', failures, id) or '', '^(%d+) (%d+)')
  attempts = tonumber(attempts) or 0
  local park = outcome == 'park'
  if outcome == 'failed' and attempts == 0 then
    attempts = 1
  elseif outcome == 'failed' and healthy > tonumber(before) then
    -- The source has served another id since this one last failed, so the
    -- fault is the id's. An outage never gets here.
    attempts = attempts + 1
    park = attempts >= maxAttempts
  end
  local posted = waiting(id)
  if park and posted then return redis.call('HDEL', failures, id) end
  redis.call('HSET', failures, id, int(attempts) .. ' ' .. int(now) .. ' ' .. why)
  if park then
    -- No two scores are equal, so that a listing can continue from one.
    local newest = tonumber(redis.call('ZREVRANGE', dead, 0, 0, 'WITHSCORES')[2]) or 0
    redis.call('ZADD', dead, math.max(now, newest + 1), id)
    reply[#reply + 1] = id
  elseif not posted then
    local backoff = math.min(1000 * 2 ^ math.max(attempts - 1, 0) * jitter, 300000)
    redis.call('ZADD', retrying, now + math.floor(backoff), id)
  end
end

local function settle(ids, outcome, why)
  if outcome == 'done' then
    if redis.call('EXISTS', failures) == 1 then redis.call('HDEL', failures, unpack(ids)) end
  elseif outcome == 'again' then
    toPending(notWaiting(ids), now)
  elseif outcome == 'back' then
    ids = notWaiting(ids)
    if #ids > 0 then redis.call('SADD', due, unpack(ids)) end
  else
    for _, id in ipairs(ids) do fail(id, outcome, why) end
  end
end

local at = 5
while at <= #ARGV do
  local token, last = ARGV[at], at + 3 + ARGV[at + 3]
  local ids = heldBy(token, { unpack(ARGV, at + 4, last) })
  if #ids > 0 then
    settle(ids, ARGV[at + 1], ARGV[at + 2])
    letGo(token, ids)
  end
  at = last + 1
end

local excess = #reply > 1 and math.min(redis.call('ZCARD', dead) - maxDead, 1000) or 0
if excess > 0 then
  local oldest = redis.call('ZRANGE', dead, 0, excess - 1)
  redis.call('ZREM', dead, unpack(oldest))
  redis.call('HDEL', failures, unpack(oldest))
  reply[1] = int(excess)
end
tidy()
return reply

-- Ends the running of ids that are still held under the given tokens.
-- ARGV: most attempts, most retrying ids and most dead ids, a jitter factor; then
-- groups of token, outcome, error, count, ids. settle.go explains the outcomes.
-- Reply: how many dead ids were forgotten to make room, then the ids that died.
-- A repeat does nothing, since the ids are no longer held.
--
-- It never removes an id from pending or due:
--   worker:   claims 7, reads version 1
--   producer: writes version 2, adds 7
--   worker:   settles 7
local maxAttempts, bound, jitter = tonumber(ARGV[1]), tonumber(ARGV[2]), tonumber(ARGV[3])

checkTypes()
despiteFull()
local now, reply = clock(), { '0' }

local function posted(id)
  return redis.call('SISMEMBER', pending, id) == 1 or redis.call('SISMEMBER', due, id) == 1
end

-- Returns ids to the lane that they came from, unless they were posted again.
local function putBack(ids, lane, asked, nextWindow)
  local rest = {}
  for _, id in ipairs(ids) do
    if not posted(id) then rest[#rest + 1] = id end
  end
  if #rest == 0 then return end
  if lane == 'background' or lane == 'changed' then
    redis.call('SADD', background, unpack(rest))
    if lane == 'changed' then markChanged(rest, asked) end
  elseif lane == 'retry' then
    for _, id in ipairs(rest) do redis.call('ZADD', retrying, now, id) end
  elseif nextWindow then
    toPending(rest, now)
  else
    local since = redis.call('EXISTS', due) == 1 and tonumber(redis.call('HGET', meta, 'since')) or asked
    redis.call('SADD', due, unpack(rest))
    redis.call('HSET', meta, 'since', int(math.min(since, asked)))
  end
end

local function bury(id)
  -- No two scores are equal, so that a listing can continue from one.
  local newest = tonumber(redis.call('ZREVRANGE', dead, 0, 0, 'WITHSCORES')[2]) or 0
  redis.call('ZADD', dead, math.max(now, newest + 1), id)
  redis.call('ZREM', requested, id)
  reply[#reply + 1] = id
end

local function fail(id, outcome, why, lane, asked)
  local attempts, before = attemptsIn(redis.call('HGET', failures, id))
  local dies = outcome == 'dead'
  -- Without an attempt to count by, each wait is twice the last.
  local backoff = math.min(math.max(2 * (now - (before or now)), 1000), 30000)
  if outcome == 'failed' then
    dies = attempts > 0 and attempts + 1 >= maxAttempts or redis.call('ZCARD', retrying) >= bound
    backoff = 1000 * 2 ^ attempts
    attempts = attempts + 1
  elseif outcome == 'unexplained' then
    attempts = math.max(attempts, 1)
  end
  redis.call('HSET', failures, id, int(attempts) .. ' ' .. int(now) .. ' ' .. why)
  if not (before and redis.call('ZSCORE', requested, id)) then redis.call('ZADD', requested, asked, id) end
  if outcome == 'outage' or outcome == 'excused' and not before then
    putBack({ id }, lane, asked)
  elseif dies and not posted(id) then
    bury(id)
  elseif not posted(id) then
    redis.call('ZADD', retrying, now + math.floor(math.min(backoff * jitter, 300000)), id)
  end
end

local function settle(ids, outcome, why, lane, asked)
  if outcome == 'done' then
    if redis.call('EXISTS', failures) == 1 then clearFailures(ids) end
  elseif outcome == 'back' or outcome == 'again' then
    putBack(ids, lane, asked or now, outcome == 'again')
  else
    for _, id in ipairs(ids) do fail(id, outcome, why, lane, asked or now) end
  end
end

local at = 4
while at <= #ARGV do
  local token, last = ARGV[at], at + 3 + ARGV[at + 3]
  local ids = heldBy(token, { unpack(ARGV, at + 4, last) })
  if #ids > 0 then
    settle(ids, ARGV[at + 1], ARGV[at + 2], originOf(token))
    letGo(token, ids)
  end
  at = last + 1
end

local excess = #reply > 1 and math.min(redis.call('ZCARD', dead) - bound, 1000) or 0
if excess > 0 then
  local oldest = redis.call('ZRANGE', dead, 0, excess - 1)
  redis.call('HSET', forgotten, 'ids', int((tonumber(redis.call('HGET', forgotten, 'ids')) or 0) + excess))
  redis.call('PERSIST', forgotten)
  redis.call('ZREM', dead, unpack(oldest))
  redis.call('HDEL', failures, unpack(oldest))
  reply[1] = int(excess)
end
tidy()
return reply

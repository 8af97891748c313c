-- Opens every queue script, and names KEYS. Times are the server's, in Unix ms.
--
--   pending   set     ids waiting for their window to end
--   due       set     ids of a sealed window
--   running   hash    id -> token of the claim that holds it
--   claims    zset    token -> deadline, or 0 for an id waiting to run alone
--   batches   hash    token -> its ids as JSON; token:held and token:expiries -> counts
--   retrying  zset    id -> end of its backoff
--   failures  hash    id -> "attempts time error"
--   dead      zset    id -> when it died
--   meta      hash    format; opened and since, when pending's and due's windows opened;
--                     changed, when the set of that name was last empty
--   settings  hash    paused, and the overrides
--   background set    ids that wait until there is room
--   requested zset    id that has failed and is not dead -> when it was asked for
--   forgotten hash    ids, how many dead ids were dropped for want of room; repaired,
--                     how many of them a start over has covered; at, when that began
--   wake      list    one item, for a worker that blocks on it
--   changed   set     those background ids that are known to have changed
local pending, due, running, claims, batches, retrying, failures, dead, meta, settings,
  background, requested, forgotten, wake, changed = unpack(KEYS)

local function clock()
  local time = redis.call('TIME')
  return time[1] * 1000 + math.floor(time[2] / 1000)
end
-- Never lowers a later release's format, which would let this one drain its queue.
local function openWindow(now)
  redis.call('HSET', meta, 'opened', now)
  redis.call('HSETNX', meta, 'format', format)
end
local function storedFormat() return tonumber(redis.pcall('HGET', meta, 'format')) or format end
-- A full server refuses a script only if its first write can grow memory. Work
-- that was accepted must be able to move, so its scripts start with this removal.
local function despiteFull() redis.call('HDEL', meta, '') end

-- A claim's token ends with its lane, or 'changed', and with when its ids were asked for.
local function originOf(token)
  local lane, asked = string.match(token, '/(%l+)/(%d+)$')
  return lane or 'live', tonumber(asked)
end
-- Returns the attempts in a record of failures, and the time of the last failure.
local function attemptsIn(record)
  local attempts, at = string.match(record or '', '^(%d+) (%d+)')
  return tonumber(attempts) or 0, tonumber(at)
end
-- Takes an id from the dead. It keeps one attempt, and so its place in the retry
-- lane. Its request is dated after its last failure, even within one millisecond,
-- which is how trouble.lua tells it from an id that has failed only once.
local function revive(id, record)
  if redis.call('ZREM', dead, id) == 0 then return end
  local _, failedAt = attemptsIn(record)
  redis.call('HSET', failures, id, (string.gsub(record, '^%d+', '1')))
  redis.call('ZADD', requested, math.max(clock(), (failedAt or 0) + 1), id)
end

-- Opens every queue script, and names KEYS. Times are the server's, in Unix ms.
--
--   pending   set     ids waiting for their window to end
--   due       set     ids of a sealed window
--   running   hash    id -> token of the claim that holds it
--   claims    zset    token -> deadline, or 0 for an id waiting to run alone
--   batches   hash    token -> its ids as JSON; token:held and token:expiries -> counts
--   retrying  zset    id -> end of its backoff
--   failures  hash    id -> "attempts time error"
--   dead      zset    id -> when it was parked
--   meta      hash    format; opened and since, when pending's and due's windows
--                     opened; healthy, when the last successful load began
--   settings  hash    paused, and the overrides
local pending, due, running, claims, batches, retrying, failures, dead, meta, settings = unpack(KEYS)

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

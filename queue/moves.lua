-- Steps shared by the scripts that move accepted ids.

local function int(number) return string.format('%d', number) end

-- Puts ids in pending, past the cap if need be, and opens a window if none is open.
local function toPending(ids, now)
  if #ids == 0 then return end
  if redis.call('SADD', pending, unpack(ids)) == redis.call('SCARD', pending) then openWindow(now) end
end

-- Notes that ids of the background lane have changed, and were asked for at that time.
local function markChanged(ids, asked)
  local since = redis.call('EXISTS', changed) == 1 and tonumber(redis.call('HGET', meta, 'changed')) or asked
  redis.call('SADD', changed, unpack(ids))
  redis.call('HSET', meta, 'changed', int(math.min(since, asked)))
end

-- Returns those of ids that the claim still holds.
local function heldBy(token, ids)
  local held = {}
  if #ids == 0 then return held end
  for i, holder in ipairs(redis.call('HMGET', running, unpack(ids))) do
    if holder == token then held[#held + 1] = ids[i] end
  end
  return held
end

-- Returns the ids that a claim holds. If its record is damaged, the audit finds them.
local function idsOf(token)
  local readable, ids = pcall(function() return heldBy(token, cjson.decode(redis.call('HGET', batches, token) or '[]')) end)
  return readable and ids or {}
end

local function forget(token)
  redis.call('ZREM', claims, token)
  redis.call('HDEL', batches, token, token .. ':held', token .. ':expiries')
end

-- Takes held ids from their claim, which ends with its last id.
local function letGo(token, ids)
  redis.call('HDEL', running, unpack(ids))
  if redis.call('HINCRBY', batches, token .. ':held', -#ids) <= 0 then forget(token) end
end

local function clearFailures(ids)
  redis.call('HDEL', failures, unpack(ids))
  redis.call('ZREM', requested, unpack(ids))
end

local function tidy()
  if redis.call('EXISTS', pending, due, running, retrying, changed) == 0 then redis.call('DEL', meta) end
end

-- Nothing rolls back, so a script that removes ids first reads every key that it
-- may put them in. A key of the wrong type then fails it before any is lost.
local function checkTypes()
  for _, key in ipairs({ pending, due, background, changed }) do redis.call('SCARD', key) end
  for _, key in ipairs({ running, batches, failures, meta, forgotten }) do redis.call('HLEN', key) end
  for _, key in ipairs({ claims, retrying, dead, requested }) do redis.call('ZCARD', key) end
end

-- For an operator's steps. A worker learns of a later format when it looks.
local function checkFormat()
  if storedFormat() > format then error('the queue is stored in a later format than this release knows; upgrade it') end
end

-- Moves some due, background, retrying and running ids to pending, the one key that a plain
-- SADD and SPOP program knows. A worker that holds one simply loses its claim.
-- ARGV: most ids from each state. Reply: how many were moved. Safe to repeat.
local most = tonumber(ARGV[1])

checkFormat()
checkTypes()
despiteFull()
local now, moved = clock(), 0
local function move(ids)
  toPending(ids, now)
  if #ids > 0 then clearFailures(ids) end
  moved = moved + #ids
  return #ids > 0
end

move(redis.call('SPOP', due, most))
local later = redis.call('SPOP', background, most)
if move(later) then redis.call('SREM', changed, unpack(later)) end
local rested = redis.call('ZRANGE', retrying, 0, most - 1)
if move(rested) then redis.call('ZREM', retrying, unpack(rested)) end
for _, token in ipairs(redis.call('ZRANGE', claims, 0, most - 1)) do
  if moved >= 4 * most then break end
  local ids = idsOf(token)
  if move(ids) then redis.call('HDEL', running, unpack(ids)) end
  forget(token)
end
return moved

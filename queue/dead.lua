-- Retries or drops dead ids: those named, or else the oldest.
-- ARGV: 'retry' or 'drop', the cap, most ids to take when none is named, then ids.
-- Reply: how many were taken; how many of the rest found no room. Safe to repeat.
local retry, cap, most = ARGV[1] == 'retry', tonumber(ARGV[2]), tonumber(ARGV[3])

checkFormat()
checkTypes()
local named = #ARGV > 3
local room = math.huge
if retry then
  room = cap - redis.call('SCARD', pending) - redis.call('SCARD', due)
end
local taken, left = {}, 0
for _, id in ipairs(named and { unpack(ARGV, 4) } or redis.call('ZRANGE', dead, 0, most - 1)) do
  if #taken < room then
    if redis.call('ZREM', dead, id) == 1 then taken[#taken + 1] = id end
  elseif redis.call('ZSCORE', dead, id) then
    left = left + 1
  end
end
if #taken > 0 then redis.call('HDEL', failures, unpack(taken)) end
if retry then toPending(taken, clock()) end
if left > 0 and not named then left = redis.call('ZCARD', dead) end
return { #taken, left }

-- Keeps count of the posted changes that are on their way through the background lane.
-- KEYS: the count. ARGV: how many to add, or if negative to take; ms to live.
-- Reply: how many of those to take it lacked.
local left = (tonumber(redis.call('MGET', KEYS[1])[1] or 0) or 0) + ARGV[1]

if left > 0 then redis.call('SET', KEYS[1], left, 'PX', ARGV[2]) else redis.call('DEL', KEYS[1]) end
return math.max(-left, 0)

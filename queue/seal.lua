-- Ends a window: pending becomes due, if due is empty. Sealing, rather than
-- popping from pending, is what bounds every id's wait under constant load.
-- ARGV: when the window opened, so that a late call cannot seal a later one.
-- Reply: how many ids became due. A repeat does nothing.
local opened = ARGV[1]

if redis.call('HGET', meta, 'opened') ~= opened or redis.call('EXISTS', due) == 1 then return 0 end
local count = redis.call('SCARD', pending)
if count == 0 then return 0 end
redis.call('HDEL', meta, 'opened')
redis.call('RENAME', pending, due)
redis.call('HSET', meta, 'since', opened)
return count

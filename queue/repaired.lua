-- Records that a start over has covered the forgotten ids. Their count is kept
-- for another hour, for operators.
-- ARGV: how many had been forgotten before it began. Reply: 0. Safe to repeat.
despiteFull()
redis.call('HSET', forgotten, 'repaired', ARGV[1], 'at', int(clock()))
if (redis.call('HGET', forgotten, 'ids') or ARGV[1]) == ARGV[1] then redis.call('EXPIRE', forgotten, 3600) end
return 0

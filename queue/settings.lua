-- Changes the settings that the fleet shares, and returns them all.
-- ARGV: pairs of name and value; an empty value removes the name.
-- Reply: pairs of name and value. Safe to repeat.
if #ARGV > 0 then despiteFull() end
for i = 1, #ARGV, 2 do
  if ARGV[i + 1] == '' then
    redis.call('HDEL', settings, ARGV[i])
  else
    redis.call('HSET', settings, ARGV[i], ARGV[i + 1])
  end
end
return redis.call('HGETALL', settings)

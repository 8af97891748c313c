-- Admits a request to the background lane whole, or not at all.
-- ARGV: the lane's bound, then the ids.
-- Reply: how many ids were not there yet or -1 if it was refused, and 1 if the
-- lane was empty. A repeat is safe.
local held, new = redis.call('SCARD', background), #ARGV - 1
local room = math.max(tonumber(ARGV[1]) - held, 0)
if new > room then
  for i = 2, #ARGV do new = new - redis.call('SISMEMBER', background, ARGV[i]) end
  if new > room then return { -1, 0 } end
end
return { redis.call('SADD', background, unpack(ARGV, 2)), held == 0 and 1 or 0 }

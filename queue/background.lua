-- Admits a request to the background lane whole, or not at all.
-- ARGV: the lane's bound; 'add', or 'ask' to add nothing; then the ids.
-- Reply: how many ids were not there yet or -1 if it was refused, and 1 if the
-- lane was empty. A repeat is safe.
local held, new = redis.call('SCARD', background), #ARGV - 2
local room = math.max(tonumber(ARGV[1]) - held, 0)
if new > room then
  for i = 3, #ARGV do new = new - redis.call('SISMEMBER', background, ARGV[i]) end
  if new > room then return { -1, 0 } end
end
if ARGV[2] == 'ask' then return { 0, 0 } end
return { redis.call('SADD', background, unpack(ARGV, 3)), held == 0 and 1 or 0 }

-- Admits a request to the background lane whole, or not at all.
-- ARGV: the lane's bound; 'add', 'change' for ids that are known to have changed,
-- or 'ask' to add nothing; then the ids.
-- Reply: how many ids were not there yet or -1 if it was refused, and 1 if the
-- lane was empty. A repeat is safe.
local held, action, ids = redis.call('SCARD', background), ARGV[2], { unpack(ARGV, 3) }
local room, new = math.max(tonumber(ARGV[1]) - held, 0), #ids
if new > room then
  for _, id in ipairs(ids) do new = new - redis.call('SISMEMBER', background, id) end
  if new > room then return { -1, 0 } end
end
if action == 'ask' then return { 0, 0 } end
local added = redis.call('SADD', background, unpack(ids))
if action == 'change' then markChanged(ids, clock()) end
return { added, held == 0 and 1 or 0 }

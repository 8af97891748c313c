-- Renews the life of materialized entries that have not been replaced for a while.
-- ARGV: least ms to leave alone, ms to give.
-- Reply: for each entry, '' if it is missing, else '1'. Safe to repeat.
local least, life = tonumber(ARGV[1]), ARGV[2]

local reply = {}
for i = 1, n do
  local left = redis.call('PTTL', entry(i))
  if left >= 0 and left < least then redis.call('PEXPIRE', entry(i), life) end
  reply[i] = left == -2 and '' or '1'
end
return reply

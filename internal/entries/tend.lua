-- Renews the life of materialized entries that have not been replaced for a while.
-- ARGV: least ms to leave alone, ms to give. Reply: 0. Safe to repeat.
local least, life = tonumber(ARGV[1]), ARGV[2]

for i = 1, n do
  local left = redis.call('PTTL', entry(i))
  if left >= 0 and left < least then redis.call('PEXPIRE', entry(i), life) end
end
return 0

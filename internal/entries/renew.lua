-- Extends the caller's clean leases. A dirty lease's remaining time is the
-- deadline for staleness, so it is never extended.
-- ARGV: token, lease ms. Reply: 0. Safe to repeat.
local clean, ttl = '+' .. ARGV[1], ARGV[2]

local held = leases()
for i = 1, n do
  if held[i] == clean then redis.call('PEXPIRE', lease(i), ttl) end
end
return 0

-- Extends the caller's clean leases. A dirty lease's remaining time is the
-- deadline for staleness, so it is extended only for a materialized entry.
-- ARGV: token, lease ms, materialized ('true'). Reply: 0. Safe to repeat.
local clean, ttl = '+' .. ARGV[1], ARGV[2]
local dirty = ARGV[3] == 'true' and '-' .. ARGV[1]

local held = leases()
for i = 1, n do
  if held[i] == clean or (dirty and held[i] == dirty) then redis.call('PEXPIRE', lease(i), ttl) end
end
return 0

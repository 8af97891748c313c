-- Deletes the caller's leases, clean or dirty.
-- ARGV: token. Reply: 0. Safe to repeat.
local token = ARGV[1]

local held = leases()
for i = 1, n do
  if held[i] and string.sub(held[i], 2) == token then redis.call('DEL', lease(i)) end
end
return 0

-- A worker replaces the leases and invalidates the entries, before it loads.
-- ARGV: token, lease ms, keep ('true' leaves the entries).
-- Reply: for each entry, its last 48 bytes or ''. Fill compares them.
-- Never repeated: each try has a new token.
local clean, ttl, keep = '+' .. ARGV[1], ARGV[2], ARGV[3] == 'true'

-- The first write grows memory, so a full server refuses the whole script and
-- the source is not read in vain.
local any, seen = redis.call('EXISTS', unpack(KEYS, 1, n)) > 0, {}
for i = 1, n do
  redis.call('SET', lease(i), clean, 'PX', ttl)
  local tail = any and redis.pcall('GETRANGE', entry(i), -48, -1)
  seen[i] = type(tail) == 'string' and tail or ''
end
if any and not keep then redis.call('DEL', unpack(KEYS, 1, n)) end
return seen

-- Stores each value whose lease still stands, and deletes that lease.
-- ARGV: for each entry, token, ttl ms, value, and the tail that Begin saw; then
-- materialized ('true').
-- With one entry, a third key may hold its value instead. That key ends here.
-- Reply: for each entry, 1 if stored; 3 if stored under a dirty lease; 2 if
-- refused, but the entry is another than Begin saw; 4 if the third key is
-- missing; else 0. A repeat stores nothing, since the leases are gone.
local staged = #KEYS == 3 and KEYS[3]
if staged then
  n = 1
  if redis.call('EXISTS', staged) == 0 then return { 4 } end
end
local materialized = ARGV[4 * n + 1] == 'true'
local held, used, reply = leases(), {}, {}
for i = 1, n do
  local token, ttl, value, seen = ARGV[4 * i - 3], ARGV[4 * i - 2], ARGV[4 * i - 1], ARGV[4 * i]
  local dirty = held[i] == '-' .. token
  if dirty and not materialized then
    -- The value may predate a change, so it goes when the lease would have.
    local left = redis.call('PTTL', lease(i))
    ttl = left > 0 and math.min(left, tonumber(ttl))
  elseif not dirty and held[i] ~= '+' .. token then
    ttl = false
  end
  if ttl then
    if staged then
      redis.call('RENAME', staged, entry(i))
      redis.call('PEXPIRE', entry(i), ttl)
    else
      redis.call('SET', entry(i), value, 'PX', ttl)
    end
    used[#used + 1] = lease(i)
    reply[i] = dirty and 3 or 1
  else
    if staged then redis.call('DEL', staged) end
    local tail = redis.pcall('GETRANGE', entry(i), -48, -1)
    reply[i] = type(tail) == 'string' and tail ~= '' and tail ~= seen and 2 or 0
  end
end
if #used > 0 then redis.call('DEL', unpack(used)) end
return reply

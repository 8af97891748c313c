-- The source has changed: nothing loaded so far may outlive the bound.
-- ARGV: earliest ms, latest ms, a seed that spreads the entries between them,
-- and materialized ('true' only marks the leases, and cuts nothing short).
-- Reply: how many entries were cut short. A repeat extends nothing.
local earliest, latest, seed = tonumber(ARGV[1]), tonumber(ARGV[2]), ARGV[3]

if redis.call('EXISTS', unpack(KEYS)) == 0 then return 0 end
local function outlives(key)
  local left = redis.call('PTTL', key)
  return left == -1 or left > latest
end
local function bound(i)
  local spread = tonumber(string.sub(redis.sha1hex(seed .. entry(i)), 1, 8), 16)
  return earliest + spread % (latest - earliest + 1)
end

local held, cut = leases(), 0
if ARGV[4] == 'true' then
  for i = 1, n do
    if held[i] and string.sub(held[i], 1, 1) == '+' then
      local left = math.max(redis.call('PTTL', lease(i)), 1)
      redis.call('PEXPIRE', lease(i), left)
      redis.call('SET', lease(i), '-' .. string.sub(held[i], 2), 'PX', left)
    end
  end
  return 0
end
for i = 1, n do
  if outlives(entry(i)) then cut = cut + redis.call('PEXPIRE', entry(i), bound(i)) end
  -- This is the first change under a clean lease, so its load has the whole
  -- bound to finish in. PEXPIRE comes first because a full server allows it,
  -- and then allows the rest of the script.
  if held[i] and (string.sub(held[i], 1, 1) == '+' or outlives(lease(i))) then
    redis.call('PEXPIRE', lease(i), latest)
    redis.call('SET', lease(i), '-' .. string.sub(held[i], 2), 'PX', latest)
  end
end
return cut

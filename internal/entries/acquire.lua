-- A reader takes a lease, or learns of the one already there.
-- ARGV: token, lease ms, fresh ('true' for a no-cache read), generation.
-- Unless the generation is 0, KEYS ends with the entries' n marks.
-- Reply: for each entry, its value and '', or '' and the token to load under.
-- Never repeated: each try has a new token.
local token, ttl, fresh = ARGV[1], ARGV[2], ARGV[3] == 'true'
local generation = tonumber(ARGV[4])
if generation ~= 0 then n = #KEYS / 3 end

local function current(i, value)
  if generation == 0 then return true end
  local marked, sum = string.match(redis.call('MGET', KEYS[2 * n + i])[1] or '', '^(%d+) (%x+)$')
  return marked and tonumber(marked) >= generation and sum == string.sub(redis.sha1hex(value), 1, 16)
end

local values = fresh and {} or redis.call('MGET', unpack(KEYS, 1, n))
local held, reply = leases(), {}
for i = 1, n do
  local value, use = values[i] and current(i, values[i]) and values[i] or '', ''
  if value == '' then
    use = held[i] and string.sub(held[i], 2) or ''
    -- A no-cache read shares a worker's lease, or another no-cache read's. If it
    -- replaced them, a stream of such reads would keep any load from being stored.
    if use == '' or (fresh and string.sub(use, 1, 1) == 'r') then
      redis.call('SET', lease(i), '+' .. token, 'PX', ttl)
      use = token
    end
  end
  reply[2 * i - 1], reply[2 * i] = value, use
end
return reply

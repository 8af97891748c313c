-- Reads the record, after any change.
-- ARGV: 'read'; 'open', which creates the record; 'ask'; or 'take' and a runner,
-- who alone may write from now on.
-- Reply: now, covered and asked, in the server's Unix ms; the roster's size; the
-- pass. Safe to repeat.
local action = ARGV[1]

-- Nothing else would mend a key of the wrong type.
local size, held = redis.pcall('HLEN', roster), redis.pcall('HMGET', record, 'covered', 'asked', 'pass')
if type(size) ~= 'number' then size = 0 * redis.call('DEL', roster) end
if type(held) ~= 'table' or held.err then held = { false, false, false, redis.call('DEL', record) } end
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local covered, asked = tonumber(held[1]), tonumber(held[2]) or 0

if action ~= 'read' and (action ~= 'open' or not covered) then
  -- A new schedule counts from now, and owes no earlier tick.
  covered = covered or now
  if action == 'ask' then asked = math.max(now, covered + 1, asked + 1) end
  despiteFull()
  redis.call('HSET', record, 'covered', covered, 'asked', asked)
  if action == 'take' then redis.call('HSET', record, 'runner', ARGV[2], 'step', 0) end
end
local function text(n) return string.format('%d', n) end
return { text(now), text(covered or now), text(asked), text(size), held[3] or '' }

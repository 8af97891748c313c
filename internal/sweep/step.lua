-- Saves the pass, along with one change to the roster.
-- ARGV: runner, the step's number, the pass, an action, a number, then ids.
--   save     changes nothing more
--   list     stamps the ids with that listing
--   turn     stamps the ids with that turn
--   leave    marks the ids that no listing has named since that one
--   drop     removes the ids that are so marked
--   cover    records that a sweep which began at that time is over
--   clear    removes the roster
-- Reply: the roster's size, or -1 if another runs the pass or an earlier step has
-- been lost. Safe to repeat.
local runner, step, pass, action, number = ARGV[1], tonumber(ARGV[2]), ARGV[3], ARGV[4], tonumber(ARGV[5])

local held = redis.call('HMGET', record, 'runner', 'step', 'covered')
local last = tonumber(held[2])
if held[1] ~= runner or (last ~= step and last ~= step - 1) then return -1 end

local stamps, gone = {}, {}
for i, stamp in ipairs(#ARGV > 5 and redis.call('HMGET', roster, unpack(ARGV, 6)) or {}) do
  local id, new = ARGV[5 + i], nil
  local listing, turn = parse(stamp)
  if action == 'list' then
    new = string.format('%d %d', number, turn)
  elseif action == 'turn' and stamp and stamp ~= '-' then
    new = string.format('%d %d', listing, number)
  elseif action == 'leave' and stamp and listing < number then
    new = '-'
  elseif action == 'drop' and stamp == '-' then
    gone[#gone + 1] = id
  end
  if new then
    stamps[#stamps + 1] = id
    stamps[#stamps + 1] = new
  end
end

-- Only a listing needs room, so only that is refused by a full server.
if action ~= 'list' then despiteFull() end
redis.call('HSET', record, 'step', step, 'pass', pass)
if action == 'list' then redis.call('HSET', record, 'listing', number) end
if action == 'cover' then redis.call('HSET', record, 'covered', math.max(number, tonumber(held[3]) or 0)) end
if action == 'clear' then redis.call('UNLINK', roster) end
if #stamps > 0 then redis.call('HSET', roster, unpack(stamps)) end
if #gone > 0 then redis.call('HDEL', roster, unpack(gone)) end
return redis.call('HLEN', roster)

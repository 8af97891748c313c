-- Tells which ids are on the roster, after adding some. An added id counts as
-- named by the latest listing, which may have been read before the id existed.
-- ARGV: a '1' or a '0' for each id, '1' to add it; then the ids.
-- Reply: for each id, 1 if it is on the roster. Safe to repeat.
local add = ARGV[1]

local latest = string.find(add, '1', 1, true) and tonumber(redis.call('HGET', record, 'listing') or 0) or 0
local reply, stamps = {}, {}
for i, stamp in ipairs(redis.call('HMGET', roster, unpack(ARGV, 2))) do
  local listing, turn = parse(stamp)
  reply[i] = stamp and stamp ~= '-' and 1 or 0
  if string.sub(add, i, i) == '1' and (reply[i] == 0 or listing < latest) then
    stamps[#stamps + 1] = ARGV[i + 1]
    stamps[#stamps + 1] = string.format('%d %d', latest, turn)
    reply[i] = 1
  end
end
if #stamps > 0 then redis.call('HSET', roster, unpack(stamps)) end
return reply

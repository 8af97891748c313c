-- Repairs a part of the records that disagree, as after an eviction under an
-- allkeys policy or a change by hand. A doubtful id is made pending.
-- The last key: where to set aside a key of the wrong type.
-- ARGV: the hash to go through, the cursor, about how many fields.
-- Reply: the next cursor, and how many repairs were made. Safe to repeat.
local which, cursor, most, aside = ARGV[1], ARGV[2], ARGV[3], KEYS[#KEYS]

if storedFormat() > format then return { '0', '0' } end

local repairs = 0
local types = { 'set', 'set', 'hash', 'zset', 'hash', 'zset', 'hash', 'zset', 'hash', 'hash', 'set', 'zset', 'hash', 'list', 'set' }
for i, wanted in ipairs(types) do
  local found = redis.call('TYPE', KEYS[i])
  found = found.ok or found
  if found ~= 'none' and found ~= wanted then
    redis.call('RENAME', KEYS[i], aside)
    redis.call('EXPIRE', aside, 7 * 24 * 3600)
    repairs = repairs + 1
  end
end

local function inNoState(id)
  return not (redis.call('ZSCORE', retrying, id) or redis.call('ZSCORE', dead, id))
    and redis.call('SISMEMBER', pending, id) + redis.call('SISMEMBER', due, id) + redis.call('SISMEMBER', background, id)
      + redis.call('HEXISTS', running, id) == 0
end

local hash = ({ running = running, failures = failures, batches = batches })[which]
local scan, stranded, stale = redis.call('HSCAN', hash, cursor, 'COUNT', most), {}, {}
for i = 1, #scan[2], 2 do
  local field, value = scan[2][i], scan[2][i + 1]
  if hash == running and not redis.call('ZSCORE', claims, value) then
    stranded[#stranded + 1], stale[#stale + 1] = field, field
  elseif hash == failures and inNoState(field) then
    stranded[#stranded + 1] = field
  elseif hash == batches and not redis.call('ZSCORE', claims, string.match(field, '^[^:]*')) then
    stale[#stale + 1] = field
  end
end
if #stale > 0 then redis.call('HDEL', hash, unpack(stale)) end
if #stranded > 0 then despiteFull() end
toPending(stranded, clock())
if redis.call('EXISTS', meta) == 1 then tidy() end
return { tostring(scan[1]), int(repairs + math.max(#stale, #stranded)) }

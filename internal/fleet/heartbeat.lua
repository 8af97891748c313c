-- Counts a beat, and notices if the server has lost what it held.
-- KEYS: a hash of lost, when a loss was last noticed, or 0; count and at, the
-- number and time of the latest beat; server, its run_id; and whole, which is
-- set once all the service's heartbeats have been seen to exist.
-- ARGV: the lost and count that the caller was last confirmed; the least time
-- for a new loss; what a missing hash means: 'new', 'lost', or '' to report it;
-- 'true' to set whole; 'true' to use INFO.
-- Reply: now, lost or -1 if the hash is missing, count, whole, and 1 if INFO
-- answered. Safe to repeat.
local key, knownLost, knownCount, least = KEYS[1], tonumber(ARGV[1]), tonumber(ARGV[2]), tonumber(ARGV[3])
local missing, whole, useInfo = ARGV[4], ARGV[5] == 'true', ARGV[6] == 'true'

local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
-- The removal lets a full server run the rest.
if type(redis.pcall('HDEL', key, '')) ~= 'number' then redis.call('DEL', key) end
local held = redis.call('HMGET', key, 'lost', 'count', 'at', 'server', 'whole')
local lost, count, at = tonumber(held[1]), tonumber(held[2]) or 0, tonumber(held[3]) or 0

local info = useInfo and redis.pcall('INFO', 'server')
local server, uptime
if type(info) == 'string' then
  server, uptime = string.match(info, 'run_id:(%x+)'), string.match(info, 'uptime_in_seconds:(%d+)')
end
-- A promoted replica was running before the latest beat. A server that started
-- after it has its data from a file, which may be of any age.
local moved = server and uptime and (held[4] or '') ~= '' and held[4] ~= server
local restarted = moved and time[1] - uptime >= math.floor(at / 1000)

if not lost and missing == '' then return { now, -1, 0, 0, server and 1 or 0 } end
if not lost and missing == 'new' then
  lost = 0
elseif not lost or restarted or lost < knownLost or (lost == knownLost and count < knownCount) then
  lost = math.max(now, least, (lost or 0) + 1)
end
whole = (whole or held[5] == '1') and 1 or 0
redis.call('HSET', key, 'lost', lost, 'count', count + 1, 'at', now, 'server', server or held[4] or '', 'whole', whole)
return { now, lost, count + 1, whole, server and 1 or 0 }

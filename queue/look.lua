-- Reports the queue's state. Safe to repeat.
-- Reply: now, format, paused; the counts of pending, due, running, retrying and
-- dead; of expired claims and of ids waiting to run alone; opened; since; the
-- counts of background ids, and of retrying ids whose backoff is over.
local now = clock()
local known = storedFormat()
if known > format then return { now, known } end

local waiting, times = redis.call('SCARD', pending), redis.call('HMGET', meta, 'opened', 'since')
local opened = tonumber(times[1])
-- Seal compares the text, so a time in any other spelling would never be sealed.
if opened and int(opened) ~= times[1] then opened = nil end
-- Other programs may SADD to pending and SPOP from it.
if waiting > 0 and not opened then
  opened = now
  despiteFull()
  openWindow(now)
elseif waiting == 0 and opened then
  redis.call('HDEL', meta, 'opened')
  tidy()
end

return {
  now, known, redis.call('HEXISTS', settings, 'paused'),
  waiting, redis.call('SCARD', due), redis.call('HLEN', running),
  redis.call('ZCARD', retrying), redis.call('ZCARD', dead),
  redis.call('ZCOUNT', claims, 1, now), redis.call('ZCOUNT', claims, 0, 0),
  opened or now, tonumber(times[2]) or now,
  math.max(redis.call('SCARD', background), redis.call('SCARD', changed)), redis.call('ZCOUNT', retrying, '-inf', now),
}

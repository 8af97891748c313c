-- Tells how far behind the queue is, and what keeps failing. Safe to repeat.
-- Reply: ms since the oldest change was asked for that is running, has failed or
-- waits in the background lane; how many ids have failed and are not dead; the
-- oldest of those, if it has failed twice, or else an id that died in the last
-- minute; its record; how many ids were forgotten.
local now = clock()
local oldest = redis.call('EXISTS', changed) == 1 and tonumber(redis.call('HGET', meta, 'changed')) or now
local example

for _, token in ipairs(redis.call('ZRANGE', claims, 0, 999)) do
  local lane, asked = originOf(token)
  if lane == 'live' or lane == 'changed' then oldest = math.min(oldest, asked or now) end
end

-- A worker of the previous release does not know requested, so ids that it has
-- finished may still be there. They are removed on the way.
for _ = 1, 250 do
  local first = redis.call('ZRANGE', requested, 0, 0, 'WITHSCORES')
  if #first == 0 then break end
  local record = redis.call('HGET', failures, first[1])
  if record and not redis.call('ZSCORE', dead, first[1]) then
    -- If its last failure came before its request, it was dead and has been revived.
    local attempts, failedAt = attemptsIn(record)
    oldest = math.min(oldest, tonumber(first[2]))
    example = (attempts >= 2 or attempts == 1 and failedAt < tonumber(first[2])) and first[1]
    break
  end
  redis.call('ZREM', requested, first[1])
end
example = example or redis.call('ZREVRANGEBYSCORE', dead, '+inf', now - 60000, 'LIMIT', 0, 1)[1]

return {
  int(now - math.max(oldest, 0)), int(redis.call('HLEN', failures) - redis.call('ZCARD', dead)),
  example or '', example and redis.call('HGET', failures, example) or '', redis.call('HGET', forgotten, 'ids') or '0',
}

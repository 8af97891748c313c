-- Tells how far behind the queue is, and what keeps failing. Safe to repeat.
-- Reply: ms since the oldest running or failed id was asked for; how many ids have
-- failed and are not dead; the oldest of those, if it has failed twice, or else an
-- id that died in the last minute; its record; how many ids were forgotten.
local now = clock()
local oldest, example = now, nil

for _, token in ipairs(redis.call('ZRANGE', claims, 0, 999)) do
  local lane, asked = originOf(token)
  if lane == 'live' then oldest = math.min(oldest, asked or now) end
end

-- The release before leaves an id here when it finishes it.
for _ = 1, 250 do
  local first = redis.call('ZRANGE', requested, 0, 0, 'WITHSCORES')
  if #first == 0 then break end
  local record = redis.call('HGET', failures, first[1])
  if record and not redis.call('ZSCORE', dead, first[1]) then
    -- An id that failed before it was asked for has been dead.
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

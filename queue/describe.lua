-- Tells where each id is, and changes nothing.
-- ARGV: ids. Reply: for each, its state, '1' if it is running and also waiting,
-- its failure record or '', and the end of its backoff or ''.
local reply = {}
for _, id in ipairs(ARGV) do
  local waiting = redis.call('SISMEMBER', due, id) == 1 and 'due' or redis.call('SISMEMBER', pending, id) == 1 and 'pending'
  local held = redis.call('HEXISTS', running, id) == 1 and 'running'
  local retryAt = redis.call('ZSCORE', retrying, id)
  reply[#reply + 1] = held or waiting or retryAt and 'retrying' or redis.call('ZSCORE', dead, id) and 'dead'
    or redis.call('SISMEMBER', background, id) == 1 and 'background' or 'idle'
  reply[#reply + 1] = held and waiting and '1' or ''
  reply[#reply + 1] = redis.call('HGET', failures, id) or ''
  reply[#reply + 1] = retryAt and string.format('%d', tonumber(retryAt)) or ''
end
return reply

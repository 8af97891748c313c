-- Records a worker's report, or returns those of the live workers.
-- KEYS: workers, a hash of name -> "time report" that expires with its last worker.
-- ARGV: ms for which a report counts; a name, or '' to read; a report, or '' to
-- leave. Reply: the reports, when reading. Safe to repeat.
local workers, life, name, report = KEYS[1], tonumber(ARGV[1]), ARGV[2], ARGV[3]

local time = redis.call('TIME')
local now, live = time[1] * 1000 + math.floor(time[2] / 1000), {}
if name == '' then
  local all = redis.call('HGETALL', workers)
  for i = 1, #all, 2 do
    local at, text = string.match(all[i + 1], '^(%d+) (.*)$')
    if at and now - at <= life then live[#live + 1] = text else redis.call('HDEL', workers, all[i]) end
  end
elseif report == '' then
  redis.call('HDEL', workers, name)
else
  report = string.format('%d %s', now, report)
  if type(redis.pcall('HSET', workers, name, report)) == 'number' then
    redis.call('PEXPIRE', workers, life)
  else
    -- The key has the wrong type, or the server is full and allows the write only
    -- after a removal. With a TTL, it would evict the very report that says so.
    if type(redis.pcall('HDEL', workers, name)) ~= 'number' then redis.call('DEL', workers) end
    redis.call('HSET', workers, name, report)
    redis.call('PERSIST', workers)
  end
end
return live

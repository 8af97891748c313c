-- Records a worker's report, and returns those of the live workers.
-- KEYS: workers, a hash of name -> "time report" that expires with its last worker.
-- ARGV: ms for which a report counts; a name, or '' only to read; a report, or
-- '' to leave. Reply: the reports. Safe to repeat.
local workers, life, name, report = KEYS[1], tonumber(ARGV[1]), ARGV[2], ARGV[3]

local now = clock()
if name ~= '' then
  -- The removal also lets a full server run the rest.
  if type(redis.pcall('HDEL', workers, name)) ~= 'number' then redis.call('DEL', workers) end
  if report ~= '' then
    redis.call('HSET', workers, name, string.format('%d %s', now, report))
    redis.call('PEXPIRE', workers, life)
  end
end

local all, live = redis.call('HGETALL', workers), {}
for i = 1, #all, 2 do
  local at, text = string.match(all[i + 1], '^(%d+) (.*)$')
  if at and now - at <= life then
    live[#live + 1] = text
  elseif name ~= '' then
    redis.call('HDEL', workers, all[i])
  end
end
return live

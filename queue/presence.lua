-- Records a worker's report, and returns those of the live workers.
-- KEYS: workers, a hash of name -> "time report" that expires with its last worker.
-- ARGV: ms for which a report counts; a name, or '' only to read; a report, or
-- '' to leave. Reply: the reports. Safe to repeat.
local workers, life, name, report = KEYS[1], tonumber(ARGV[1]), ARGV[2], ARGV[3]

local now = clock()
if name ~= '' then
  -- A full server refuses this first write. The removal then lets it run the rest.
  local full = report ~= '' and type(redis.pcall('HSET', workers, name, '')) ~= 'number'
  if type(redis.pcall('HDEL', workers, name)) ~= 'number' then redis.call('DEL', workers) end
  if report ~= '' then
    redis.call('HSET', workers, name, string.format('%d %s', now, report))
    -- With a TTL, volatile-lru would evict the very report that says the store is full.
    if full then redis.call('PERSIST', workers) else redis.call('PEXPIRE', workers, life) end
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

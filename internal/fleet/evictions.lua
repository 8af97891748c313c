-- KEYS: any key, to choose the server.
-- Reply: how many keys the server has evicted, or -1 if it does not say.
local info = redis.pcall('INFO', 'stats')
return type(info) == 'string' and tonumber(string.match(info, 'evicted_keys:(%d+)') or '') or -1

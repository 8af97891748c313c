-- Reply: for each entry, '' if it is missing, else '1'. Changes nothing.
local found, reply = redis.call('EXISTS', unpack(KEYS, 1, n)), {}
for i = 1, n do
  reply[i] = (found == n or (found > 0 and redis.call('EXISTS', entry(i)) == 1)) and '1' or ''
end
return reply

-- Records which aggregate a service's sole queue belongs to, unless another has it.
-- KEYS: the record. ARGV: the aggregate's name, and the record's life in seconds.
-- Reply: the owner's name, in a list. Safe to repeat.
local record, name, life = KEYS[1], ARGV[1], ARGV[2]

-- MGET reads a key of the wrong type as missing.
local owner = redis.call('MGET', record)[1]
if not owner then
  redis.call('DEL', record) -- a full server runs a script that starts with a removal
  redis.call('SET', record, name, 'EX', life)
elseif owner == name then
  redis.call('EXPIRE', record, life)
end
return { owner or name }

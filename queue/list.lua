-- Lists a part of the ids in one state, and changes nothing.
-- ARGV: state, position ('' at the start), ids to skip there, most ids.
-- Reply: the next position ('' at the end), ids to skip there, then the ids.
local state, position, skip, most = ARGV[1], ARGV[2], tonumber(ARGV[3]), tonumber(ARGV[4])
local reply = { '', '0' }

-- Newest dead ids and soonest retries come first. The position is a score, so
-- the listed ids can be retried or dropped between pages.
if state == 'dead' or state == 'retrying' then
  local command, key, from, to = 'ZRANGEBYSCORE', retrying, '-inf', '+inf'
  if state == 'dead' then command, key, from, to = 'ZREVRANGEBYSCORE', dead, '+inf', '-inf' end
  local found = redis.call(command, key, position == '' and from or position, to, 'WITHSCORES', 'LIMIT', skip, most + 1)
  for i = 1, #found, 2 do
    local score = string.format('%d', tonumber(found[i + 1]))
    if score ~= position then position, skip = score, 0 end
    if #reply - 2 == most then return { position, tostring(skip), unpack(reply, 3) } end
    reply[#reply + 1], skip = found[i], skip + 1
  end
  return reply
end

-- A scan may return more than it was asked for, so a page can end inside its reply.
local command, key, step = 'SSCAN', ({ pending = pending, due = due, background = background })[state], 1
if state == 'running' then command, key, step = 'HSCAN', running, 2 end
if position == '' then position = '0' end
local scan = redis.call(command, key, position, 'COUNT', math.ceil(most * 0.9))
for i = skip * step + 1, #scan[2], step do
  if #reply - 2 == most then return { position, tostring(skip + most), unpack(reply, 3) } end
  reply[#reply + 1] = scan[2][i]
end
if tostring(scan[1]) ~= '0' then reply[1] = tostring(scan[1]) end
return reply

-- Opens every script here, and names KEYS.
--
--   record  hash  covered, when the last finished sweep began; asked, when one was
--                 last asked for; pass, as JSON; listing, the latest one's number;
--                 runner and step, who may write and how often it has
--   roster  hash  id -> "listing turn": the last listing that named it, and the last
--                 pass that queued it or 0; or "-" for an id on its way out
local record, roster = KEYS[1], KEYS[2]

-- A full server refuses a script only if its first write can grow memory.
local function despiteFull() redis.call('HDEL', record, '') end
-- Returns the listing and the turn of a stamp, which are 0 for no stamp or "-".
local function parse(stamp)
  local listing, turn = string.match(stamp or '', '^(%d+) (%d+)$')
  return tonumber(listing or 0), tonumber(turn or 0)
end

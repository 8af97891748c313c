-- Reads a page of the roster. ARGV: cursor, about how many ids.
-- Reply: pairs of id and stamp, then the next cursor.
local page = redis.call('HSCAN', roster, ARGV[1], 'COUNT', ARGV[2])
page[2][#page[2] + 1] = page[1]
return page[2]

-- Opens every cache script. KEYS holds n entries and then their n leases.
--
-- A lease's value is a mark and then a token. The mark is '+' while the lease is
-- clean, and '-' once the source has changed under it.
local n = #KEYS / 2
local function entry(i) return KEYS[i] end
local function lease(i) return KEYS[n + i] end
-- MGET reads a key of the wrong type as missing.
local function leases() return redis.call('MGET', unpack(KEYS, n + 1, 2 * n)) end

-- Every script starts with this. It serves n calls and returns a reply for each.
--
--   KEYS  n lock keys; then n tick keys, if any call has an extra
--   ARGV  n; n owners; n times in milliseconds; n extras, if any call has one;
--         last, for acquire, "ADDED:<time>@"
--
-- A lock's value is "ADDED:<time>@<owner>"; in ours the owner starts at OWNER.
-- A tick key's value is "<last tick> <tick before it> <owner of the last>".
-- A reply that is a string names a key that holds something else.
local call, sub, find = redis.call, string.sub, string.find
local OWNER, LOCK, TICK = 32, '^ADDED:%d+%-%d+%-%d+T[%d:.]+Z@', '^(%d+) (%d+) (%S*)$'
local n = tonumber(ARGV[1])
local values = call('MGET', unpack(KEYS))
local replies = {}

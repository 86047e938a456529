-- Every script starts with this. It serves n calls and returns a reply for each.
--
--   KEYS  n lock keys; then n tick keys, if any call has an extra
--   ARGV  n owners; n extras, if any call has one; n times in milliseconds, or
--         one for all; "ADDED:<time>@" for acquire, else ""; n
--
-- A lock's value is "ADDED:<time>@<owner>"; in ours the owner starts at OWNER.
-- A tick key's value is "<last tick> <tick before it> <owner of the last>".
-- A reply that is a string names a key that holds something else.
--
-- Functions and tables cost a lone call dearly, so the scripts have few, and
-- each reply takes the place of its value.
local KEYS, ARGV, call, find = KEYS, ARGV, redis.call, string.find
local OWNER, LOCK = 32, '^ADDED:%d%d%d%d%-%d%d%-%d%dT[%d:.]+Z@'
local n = tonumber(ARGV[#ARGV])
-- Call i has the time ARGV[times + i * step].
local step = #ARGV - #KEYS > 3 and 1 or 0
local times = #KEYS + 1 - step
local values = call('MGET', unpack(KEYS))

-- ticks reads a tick key, and returns nil if that holds something else.
local ticks = #KEYS > n and function(value, key)
  if value then
    local last, before, owner = string.match(value, '^(%d+) (%d+) (%S*)$')
    if last and #last <= 15 and #before <= 15 then return last, before, owner end
  elseif redis.call('EXISTS', key) == 0 then
    -- MGET takes a key of another type for a missing one.
    return '0', '0'
  end
end

-- Every script starts with this, after the constants that script.go gives it.
-- It serves n calls of one operation.
--
--   KEYS   the key of each call; then their tick keys, if any call needs one
--   ARGV   the operation; its deadline in microseconds, 0 for none, or "" if it
--          needs no clock; n; then the same number of arguments for each call
--   reply  the time in microseconds; then the same number of values for each
--          call, or none if the deadline has passed
--
-- A lock's value is "ADDED:<time>@<owner>"; in ours the owner starts at OWNER.
--
-- On a Cluster most scripts serve one call, so what every script does counts.
local KEYS, ARGV, call = KEYS, ARGV, redis.call
local LOCK = '^ADDED:%d%d%d%d%-%d%d%-%d%dT[%d:.]+Z@'
local operation, n = ARGV[1], tonumber(ARGV[3])
if n == 0 then return {} end
local now = 0
if ARGV[2] ~= '' then
  local time, deadline = call('TIME'), tonumber(ARGV[2])
  now = time[1] * 1000000 + time[2]
  if deadline > 0 and now >= deadline then return {now} end
end
local reply, values = {now}, call('MGET', unpack(KEYS))

-- Every script starts with this, after the constants that script.go gives it.
-- It serves n calls of one operation.
--
--   KEYS   the key of each call; then their tick keys, if any call needs one
--   ARGV   the operation; its deadline in microseconds, or 0; n; then the same
--          number of arguments for each call
--   reply  the time in microseconds; then the same number of values for each
--          call, or none if the deadline has passed
--
-- A lock's value is "ADDED:<time>@<owner>"; in ours the owner starts at OWNER.
-- A tick key's value is "<last tick> <tick before it> <owner of the last>".
-- A run record's value is "<version> <data>".
local KEYS, ARGV, call = KEYS, ARGV, redis.call
local LOCK = '^ADDED:(%d%d%d%d%-%d%d%-%d%dT[%d:.]+)Z@'
local operation, deadline, n = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3])
local time = call('TIME')
local now = time[1] * 1000000 + time[2]
local reply = {now}
if n == 0 or deadline > 0 and now >= deadline then return reply end
local values, width = call('MGET', unpack(KEYS)), (#ARGV - 3) / n

local function arguments(i)
  return unpack(ARGV, 4 + (i - 1) * width, 3 + i * width)
end

local function owns(owner, value)
  return value and string.sub(value, OWNER) == owner
end

-- ticks reads call i's tick key, and returns nil if that holds something else.
local function ticks(i)
  if values[n + i] then
    local last, before, owner = string.match(values[n + i], '^(%d+) (%d+) (%S*)$')
    if last and #last <= 15 and #before <= 15 then return last, before, owner end
  elseif call('EXISTS', KEYS[n + i]) == 0 then
    -- MGET takes a key of another type for a missing one.
    return '0', '0', ''
  end
end

-- version reads the version of call i's run record.
local function version(i)
  if not values[i] then return call('EXISTS', KEYS[i]) == 0 and 0 or DAMAGED end
  local digits = string.match(values[i], '^(%d+) ')
  return digits and #digits <= 16 and tonumber(digits) or DAMAGED
end

-- added returns the start of a lock's value for a time between 1970 and 2099.
local function added(micros)
  local floor = math.floor
  local ms = floor(micros / 1000)
  -- Count from 1968, the leap year that starts a cycle of 1,461 days.
  local days = floor(ms / 86400000) + 731
  local year, month, day = 1968 + 4 * floor(days / 1461), 1, days % 1461
  while true do
    local length = month == 2 and (year % 4 == 0 and 29 or 28) or 30 + (month + floor(month / 8)) % 2
    if day < length then break end
    day, month = day - length, month + 1
    if month > 12 then year, month = year + 1, 1 end
  end
  return string.format('ADDED:%04d-%02d-%02dT%02d:%02d:%02d.%03dZ@', year, month, day + 1,
    floor(ms / 3600000) % 24, floor(ms / 60000) % 60, floor(ms / 1000) % 60, ms % 1000)
end

-- Restates rules.Unlock, for one call. It gets 1, or 0 if the lock is another
-- one than was seen. The time that was seen is "" or has nine fraction digits.
local owner, since, forgetTick = ARGV[4], ARGV[5], ARGV[6]
reply[2] = 1
if values[1] then
  local stamp, holder = string.match(values[1], '^ADDED:([^@]*)Z@(.*)')
  -- Java writes as many fraction digits as it needs, or none.
  if holder ~= owner or since ~= '' and stamp .. string.sub('.000000000', #stamp - 18) ~= since then
    reply[2] = 0
    return reply
  end
end
call('DEL', KEYS[1])
if forgetTick == '1' then call('DEL', KEYS[2]) end

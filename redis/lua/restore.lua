-- Puts back the lock and the tick of a volatile.Entry. The value is the lock's
-- or "", and times are in milliseconds. A call gets 1 if its lock is live and
-- was not here.

-- takenBy reports whether a value is that of a lock that this library took no
-- later than the time in another. Java's owner has no process id, and its time
-- is not the server's.
local function takenBy(value, other)
  return value and string.find(value, LOCK .. '[^:]*:%d+:') and string.sub(value, 1, OWNER - 1) <= string.sub(other, 1, OWNER - 1)
end

for i = 1, n do
  local value, left, tick, before, tickOwner, tickAge = unpack(ARGV, 6 * i - 2, 6 * i + 3)
  local key, stored, lacked = KEYS[i], values[i], 0
  local last, lastBefore, lastOwner = ticks(i)
  local holder = stored and string.sub(stored, OWNER)
  local laterTick = last and tick - last > 0

  if value ~= '' and holder == string.sub(value, OWNER) then
    -- A snapshot has it as it once was. A time of 0 deletes it.
    call('PEXPIRE', key, left)
  elseif left ~= '0' then
    lacked = 1
    if takenBy(stored, value) then call('DEL', key) end
    call('SET', key, value, 'NX', 'PX', left)
  elseif laterTick and holder == lastOwner and takenBy(stored, added(now - tickAge * 1000)) then
    -- A snapshot has the lock of an earlier tick, which ended before this one began.
    call('DEL', key)
  end

  -- Only a tick's holder knows the tick before it, and others repeat the tick there.
  if laterTick or last == tick and lastBefore == tick and before ~= tick then
    call('SET', KEYS[n + i], tick .. ' ' .. before .. ' ' .. tickOwner)
  end
  reply[i + 1] = lacked
end

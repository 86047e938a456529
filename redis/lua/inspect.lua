-- A call gets the time left, the last tick, that tick's owner, and the lock's
-- value or "".
for i = 1, n do
  local value, left = values[i], call('PTTL', KEYS[i])
  local last, _, tickOwner = ticks(i)
  -- Unlike MGET, PTTL sees a key of another type.
  if value and not string.find(value, LOCK) or not value and left ~= -2 then
    left = FOREIGN_LOCK
  elseif not last then
    left = FOREIGN_TICK
  else
    left = math.max(left, 0)
  end
  reply[4 * i - 2] = left
  reply[4 * i - 1] = tonumber(last or 0)
  reply[4 * i] = string.sub(tickOwner or '', 1, MAX_VALUE)
  reply[4 * i + 1] = string.sub(value or '', 1, MAX_VALUE)
end

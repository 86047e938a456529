-- A reply is {time now, time left, last tick, the lock's value or ""}.
local time = call('TIME')
local now = time[1] * 1000000 + time[2]
for i = 1, n do
  local value, left = values[i], call('PTTL', KEYS[i])
  local last = ticks(values[n + i], KEYS[n + i])
  -- Unlike MGET, PTTL sees a key of another type.
  if value and not find(value, LOCK) or not value and left ~= -2 then
    values[i] = KEYS[i]
  elseif not last then
    values[i] = KEYS[n + i]
  else
    values[i] = {now, math.max(left, 0), tonumber(last), value and string.sub(value, 1, 1024) or ''}
  end
end

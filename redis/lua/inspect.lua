-- A reply is {time now, time left, last tick, the lock's value or ""}.
local time = call('TIME')
local now = time[1] * 1000000 + time[2]

local function inspect(i)
  local value, left, last = values[i], call('PTTL', KEYS[i]), '0'
  if value and not find(value, LOCK) or not value and left ~= -2 then return KEYS[i] end
  if values[n + i] then
    last = string.match(values[n + i], TICK)
    if not last or #last > 15 then return KEYS[n + i] end
  end
  return {now, math.max(left, 0), tonumber(last), value and sub(value, 1, 1024) or ''}
end

for i = 1, n do replies[i] = inspect(i) end
return replies

-- Restates rules.Acquire; the token is the time. The tick is 0 for none. A call
-- gets a verdict, and the time left if that is HELD, or else the last tick.
local prefix

local function acquire(i, owner, millis, tick)
  local key, value = KEYS[i], values[i]
  local mine = owns(owner, value)
  if value and not mine and not string.find(value, LOCK) then return FOREIGN_LOCK, 0 end

  local last, before = '0', '0'
  if tick ~= '0' then
    -- The usual refusal, as another node was first, needs no parsing.
    if not mine and values[n + i] and string.sub(values[n + i], 1, #tick + 1) == tick .. ' ' and tick - now / 1000 <= MAX_TICK_LEAD then
      return TICK_DONE, tick
    end
    last, before = ticks(i)
    if not last then return FOREIGN_TICK, 0 end
  end

  if mine then
    -- WAIT covers only this connection's writes, so make one.
    call('PEXPIRE', key, math.max(call('PTTL', key), 1))
    return REPEAT, before
  elseif tick - now / 1000 > MAX_TICK_LEAD then
    return TICK_AHEAD, 0
  elseif tick ~= '0' and tick - last <= 0 then
    return TICK_DONE, last
  elseif value then
    return HELD, math.max(call('PTTL', key), 0)
  end
  prefix = prefix or added(now)
  if not call('SET', key, prefix .. owner, 'NX', 'PX', millis) then return FOREIGN_LOCK, 0 end
  if tick ~= '0' then call('SET', KEYS[n + i], tick .. ' ' .. last .. ' ' .. owner) end
  return GRANTED, last
end

for i = 1, n do
  local verdict, number = acquire(i, arguments(i))
  reply[2 * i] = verdict
  reply[2 * i + 1] = tonumber(number)
end

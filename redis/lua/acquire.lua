-- Restates rules.Acquire; the token is the time. The tick is 0 for none. A call
-- gets a verdict, and the time left if that is HELD, or else the last tick.
local prefix
for i = 1, n do
  local owner, millis, tickText = ARGV[3 * i + 1], ARGV[3 * i + 2], ARGV[3 * i + 3]
  local key, value = KEYS[i], values[i]
  local mine = value and string.sub(value, OWNER) == owner
  local tick, last, before = tickText ~= '0' and tonumber(tickText), '0', '0'
  if tick and not mine and values[n + i] and string.sub(values[n + i], 1, #tickText + 1) == tickText .. ' ' then
    -- Another node was first, which is usual enough to spare it the parsing.
    last = tick
  elseif tick then
    last, before = ticks(i)
  end

  local verdict, number = GRANTED, 0
  if value and not string.find(value, LOCK) then
    verdict = FOREIGN_LOCK
  elseif not last then
    verdict = FOREIGN_TICK
  elseif mine then
    -- WAIT covers only this connection's writes, so make one.
    call('PEXPIRE', key, math.max(call('PTTL', key), 1))
    verdict, number = REPEAT, tonumber(before)
  elseif tick and tick - now / 1000 > MAX_TICK_LEAD then
    verdict = TICK_AHEAD
  elseif tick and tick - last <= 0 then
    verdict, number = TICK_DONE, tonumber(last)
  elseif value then
    -- In a large batch the time left would cost more than all the rest.
    verdict, number = HELD, n <= 16 and math.max(call('PTTL', key), 0) or 0
  else
    prefix = prefix or added(now)
    if not call('SET', key, prefix .. owner, 'NX', 'PX', millis) then
      verdict = FOREIGN_LOCK
    elseif tick then
      call('SET', KEYS[n + i], tickText .. ' ' .. last .. ' ' .. owner)
      number = tonumber(last)
    end
  end
  reply[2 * i] = verdict
  reply[2 * i + 1] = number
end

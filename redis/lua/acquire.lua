-- The extra is the tick, or 0. A reply is the token, or minus the time left if
-- the lock is held, or {verdict, token or time now, last tick}.
local GRANTED, DONE, AHEAD, MAX_LEAD = 1, 3, 4, 600000
local now
for i = 1, n do
  local key, value, owner, tickKey = KEYS[i], values[i], ARGV[i], KEYS[n + i]
  local tick = tickKey and ARGV[n + i] ~= '0' and ARGV[n + i]
  local mine = value and #value == OWNER - 1 + #owner and find(value, owner, OWNER, true)
  if not now and (mine or tick or not value) then
    local time = call('TIME')
    now = time[1] * 1000000 + time[2]
  end
  local last, before = '0', '0'
  if tick then last, before = ticks(values[n + i], tickKey) end

  if value and not find(value, LOCK) then
    values[i] = key
  elseif not last then
    values[i] = tickKey
  elseif mine then
    -- A repeat. WAIT covers only this connection's writes, so make one.
    call('PEXPIRE', key, math.max(call('PTTL', key), 1))
    values[i] = {GRANTED, now, tonumber(before)}
  elseif tick and tick - now / 1000 > MAX_LEAD then
    values[i] = {AHEAD, now, 0}
  elseif tick and tick - last <= 0 then
    values[i] = {DONE, 0, tonumber(last)}
  elseif value then
    -- In a crowd of refusals the time left would cost more than all the rest.
    local left = n <= 16 and call('PTTL', key) or 0
    values[i] = left > 0 and -left or 0
  elseif not call('SET', key, ARGV[#ARGV - 1] .. owner, 'NX', 'PX', ARGV[times + i * step]) then
    values[i] = key
  elseif tick then
    call('SET', tickKey, tick .. ' ' .. last .. ' ' .. owner)
    values[i] = {GRANTED, now, tonumber(last)}
  else
    values[i] = now
  end
end

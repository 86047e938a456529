-- The extra is the tick, or 0. A reply is the token, or minus the time left if
-- the lock is held, or {verdict, token or time now, last tick}.
local GRANTED, DONE, AHEAD, MAX_LEAD = 1, 3, 4, 600000
local now
local function clock()
  if not now then
    local time = call('TIME')
    now = time[1] * 1000000 + time[2]
  end
  return now
end

local function acquire(i)
  local key, value, owner, tick = KEYS[i], values[i], ARGV[1 + i], KEYS[n + i] and ARGV[1 + 2 * n + i]
  if value and not find(value, LOCK) then return key end

  local last, before = '0', '0'
  if tick == '0' then tick = nil end
  if tick then
    -- MGET takes a key of another type for a missing one.
    if values[n + i] then
      last, before = string.match(values[n + i], TICK)
      if not last or #last > 15 or #before > 15 then return KEYS[n + i] end
    elseif call('EXISTS', KEYS[n + i]) == 1 then
      return KEYS[n + i]
    end
  end

  if value and #value == OWNER - 1 + #owner and sub(value, OWNER) == owner then
    -- A repeat. WAIT covers only this connection's writes, so make one.
    call('PEXPIRE', key, math.max(call('PTTL', key), 1))
    return {GRANTED, clock(), tonumber(before)}
  end
  if tick then
    if tick - clock() / 1000 > MAX_LEAD then return {AHEAD, now, 0} end
    if tonumber(tick) <= tonumber(last) then return {DONE, 0, tonumber(last)} end
  end
  if value then
    -- In a crowd of refusals the time left would cost more than all the rest.
    return n > 16 and 0 or -math.max(call('PTTL', key), 0)
  end

  local token = clock()
  if not call('SET', key, ARGV[#ARGV] .. owner, 'NX', 'PX', ARGV[1 + n + i]) then return key end
  if not tick then return token end
  call('SET', KEYS[n + i], tick .. ' ' .. last .. ' ' .. owner)
  return {GRANTED, token, tonumber(last)}
end

for i = 1, n do replies[i] = acquire(i) end
return replies

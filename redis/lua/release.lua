-- The time is the hold, and the extra is 1 to abandon. A reply is 1, or 0 if
-- the lock is not the owner's.
local freed, count = {}, 0
for i = 1, n do
  local value, owner, hold = values[i], ARGV[1 + i], ARGV[1 + n + i]
  local mine = value and sub(value, OWNER) == owner
  if mine and hold == '0' then
    count = count + 1
    freed[count] = KEYS[i]
  elseif mine then
    call('PEXPIRE', KEYS[i], hold)
  end
  if values[n + i] and ARGV[1 + 2 * n + i] == '1' and (mine or not value) then
    local _, before, ticker = string.match(values[n + i], TICK)
    if ticker == owner then
      mine = true
      if before == '0' then
        call('DEL', KEYS[n + i])
      else
        call('SET', KEYS[n + i], before .. ' ' .. before .. ' ')
      end
    end
  end
  replies[i] = mine and 1 or 0
end
if count > 0 then call('DEL', unpack(freed)) end
return replies

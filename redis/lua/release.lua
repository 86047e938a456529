-- Restates rules.Release. A call gets 1, or 0 if the lock is not the owner's.
local freed = {}
for i = 1, n do
  local owner, hold, abandon = ARGV[3 * i + 1], ARGV[3 * i + 2], ARGV[3 * i + 3]
  local mine = values[i] and string.sub(values[i], OWNER) == owner
  if mine and hold == '0' then
    freed[#freed + 1] = KEYS[i]
  elseif mine then
    call('PEXPIRE', KEYS[i], hold)
  end
  if abandon == '1' and (mine or not values[i]) then
    local _, before, tickOwner = ticks(i)
    if tickOwner == owner then
      mine = true
      if before == '0' then
        freed[#freed + 1] = KEYS[n + i]
      else
        call('SET', KEYS[n + i], before .. ' ' .. before .. ' ')
      end
    end
  end
  reply[i + 1] = mine and 1 or 0
end
if #freed > 0 then call('DEL', unpack(freed)) end

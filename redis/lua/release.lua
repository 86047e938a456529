-- The time is the hold, and the extra is 1 to abandon. A reply is 1, or 0 if
-- the lock is not the owner's. The keys to delete gather at the start of KEYS.
local freed = 0
for i = 1, n do
  local value, owner, hold = values[i], ARGV[i], ARGV[times + i * step]
  local mine = value and string.sub(value, OWNER) == owner
  if mine and hold == '0' then
    freed = freed + 1
    KEYS[freed] = KEYS[i]
  elseif mine then
    call('PEXPIRE', KEYS[i], hold)
  end
  if values[n + i] and ARGV[n + i] == '1' and (mine or not value) then
    local _, before, ticker = ticks(values[n + i])
    if ticker == owner then
      mine = true
      if before == '0' then
        call('DEL', KEYS[n + i])
      else
        call('SET', KEYS[n + i], before .. ' ' .. before .. ' ')
      end
    end
  end
  values[i] = mine and 1 or 0
end
if freed > 0 then call('DEL', unpack(KEYS, 1, freed)) end

-- Restates rules.Extend. A call gets 1, or 0 if the lock is not the owner's.
for i = 1, n do
  local owner, millis = arguments(i)
  local mine = owns(owner, values[i])
  if mine then
    -- This writes even if the lock lasts long enough, as WAIT covers only this
    -- connection's writes.
    call('PEXPIRE', KEYS[i], math.max(call('PTTL', KEYS[i]), tonumber(millis)))
  end
  reply[i + 1] = mine and 1 or 0
end

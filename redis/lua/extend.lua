-- Restates rules.Extend. A call gets 1, or 0 if the lock is not the owner's.
for i = 1, n do
  local owner, millis = ARGV[2 * i + 2], ARGV[2 * i + 3]
  local mine = values[i] and string.sub(values[i], OWNER) == owner
  if mine then
    -- This writes even if the lock lasts long enough, as WAIT covers only this
    -- connection's writes.
    call('PEXPIRE', KEYS[i], math.max(call('PTTL', KEYS[i]), tonumber(millis)))
  end
  reply[i + 1] = mine and 1 or 0
end

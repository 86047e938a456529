-- A reply is 1, or 0 if the lock is not the owner's.
for i = 1, n do
  local mine = values[i] and string.sub(values[i], OWNER) == ARGV[i]
  if mine then
    -- This writes even if the lock lasts long enough, as WAIT covers only this
    -- connection's writes.
    call('PEXPIRE', KEYS[i], math.max(call('PTTL', KEYS[i]), tonumber(ARGV[times + i * step])))
  end
  values[i] = mine and 1 or 0
end

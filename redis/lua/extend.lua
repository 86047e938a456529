-- A reply is 1, or 0 if the lock is not the owner's.
for i = 1, n do
  replies[i] = 0
  if values[i] and sub(values[i], OWNER) == ARGV[1 + i] then
    -- This writes even if the lock lasts long enough, as WAIT covers only this
    -- connection's writes.
    call('PEXPIRE', KEYS[i], math.max(call('PTTL', KEYS[i]), tonumber(ARGV[1 + n + i])))
    replies[i] = 1
  end
end
return replies

-- Puts back a run record, unless a later one is here. A call gets 0.
for i = 1, n do
  local known, data = ARGV[2 * i + 2], ARGV[2 * i + 3]
  if version(i) < tonumber(known) then call('SET', KEYS[i], known .. ' ' .. data) end
  reply[i + 1] = 0
end

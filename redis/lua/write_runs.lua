-- A call gets the new version, or 0 if the record has another than it expects.
-- Versions follow the clock, so that they rise across a deletion or a restart.
for i = 1, n do
  local expected, data = ARGV[2 * i + 2], ARGV[2 * i + 3]
  local stored, next = version(i), 0
  if stored == tonumber(expected) then
    next = math.max(stored + 1, now)
    if data == '' then
      call('DEL', KEYS[i])
    else
      call('SET', KEYS[i], string.format('%.0f ', next) .. data)
    end
  end
  reply[i + 1] = next
end

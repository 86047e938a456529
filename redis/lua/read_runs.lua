-- A call gets the version and the data.
for i = 1, n do
  local stored, data = version(i), values[i] or ''
  if stored > DAMAGED then
    data = string.sub(data, string.find(data, ' ', 1, true) + 1)
  elseif stored == DAMAGED then
    data = 'damaged: ' .. string.sub(data, 1, MAX_VALUE)
  end
  reply[2 * i] = stored
  reply[2 * i + 1] = data
end

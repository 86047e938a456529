-- version reads the version of call i's run record, "<version> <data>".
local function version(i)
  if not values[i] then return call('EXISTS', KEYS[i]) == 0 and 0 or DAMAGED end
  local digits = string.match(values[i], '^(%d+) ')
  return digits and #digits <= 16 and tonumber(digits) or DAMAGED
end

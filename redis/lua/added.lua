-- added returns the start of a lock's value for a time between 1970 and 2099.
-- Redis's Lua has no date functions, and %d drops a number's fraction.
local function added(micros)
  local ms = math.floor(micros / 1000)
  local time = ms % 86400000
  -- Count from March 1968, so that a leap day ends each cycle of four years.
  local days = (ms - time) / 86400000 + 671
  local day = days % 1461
  local year, month = 1968 + (days - day) / 1461 * 4, 3
  while day >= 365 and year % 4 < 3 do year, day = year + 1, day - 365 end
  while month ~= 2 do
    local length = (month == 4 or month == 6 or month == 9 or month == 11) and 30 or 31
    if day < length then break end
    day, month = day - length, month % 12 + 1
  end
  return string.format('ADDED:%d-%02d-%02dT%02d:%02d:%02d.%03dZ@', month < 3 and year + 1 or year, month, day + 1,
    time / 3600000, time / 60000 % 60, time / 1000 % 60, time % 1000)
end

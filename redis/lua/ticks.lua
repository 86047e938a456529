-- ticks reads call i's tick key, "<last tick> <tick before it> <owner of the
-- last>", and returns nil if that holds something else.
local function ticks(i)
  if values[n + i] then
    local last, before, owner = string.match(values[n + i], '^(%d+) (%d+) (%S*)$')
    if last and #last <= 15 and #before <= 15 then return last, before, owner end
  elseif call('EXISTS', KEYS[n + i]) == 0 then
    -- MGET takes a key of another type for a missing one.
    return '0', '0', ''
  end
end

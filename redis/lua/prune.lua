-- Restates rules.Prune: a free lock's record is its tick key. A call gets 1 if
-- it deleted that.
for i = 1, n do
  local unused = values[n + i] and ticks(i) == ARGV[i + 3] and call('EXISTS', KEYS[i]) == 0
  reply[i + 1] = unused and call('DEL', KEYS[n + i]) or 0
end

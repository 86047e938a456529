-- Serves one call, whose extra is 1 to forget the tick. The reply is 1, or 0 if
-- the lock is another owner's. Java's owner may start elsewhere than ours.
if values[1] and string.match(values[1], LOCK .. '(.*)') ~= ARGV[1] then return 0 end
call('DEL', unpack(KEYS))
values[1] = 1

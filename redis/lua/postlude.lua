-- Every script ends with this. A lone reply goes bare; a list stops at a nil.
if n == 1 then return values[1] end
values[n + 1] = nil
return values

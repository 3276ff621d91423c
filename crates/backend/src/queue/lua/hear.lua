for _, egress in ipairs(redis.call('HKEYS', HEARD)) do
  if step.egresses[egress] == nil then redis.call('HDEL', HEARD, egress) end
end
local silences = {}
for egress, answers in pairs(step.egresses) do
  if answers then redis.call('HSET', HEARD, egress, clock) end
  local heard = redis.call('HGET', HEARD, egress)
  if heard then silences[egress] = clock - heard end
end
return silences

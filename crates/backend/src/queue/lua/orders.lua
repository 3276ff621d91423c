local last = digits(step.born_ms == tonumber(state.born) and tonumber(step.number) or 0)
local found = {}
local bans = redis.call('ZRANGEBYLEX', BANS, '[number ' .. last .. '!', '(number!', 'LIMIT', 0, ORDERS_PER_PAGE)
for _, entry in ipairs(bans) do
  local ban = get_ban(entry:match('^number %d+ (.*)$'))
  table.insert(found, { number = ban.number, kept_ms = ban.kept_ms, order = { ban = ban } })
end
if not step.only_bans then
  for _, entry in ipairs(redis.call('ZRANGEBYSCORE', ENDED, '(' .. last, '+inf', 'LIMIT', 0, ORDERS_PER_PAGE)) do
    local ended = cjson.decode(entry)
    table.insert(found, { number = ended.number, kept_ms = ended.until_ms, order = { seat_ended = ended } })
  end
end
table.sort(found, function(a, b) return tonumber(a.number) < tonumber(b.number) end)
local orders = {}
for index = 1, math.min(#found, ORDERS_PER_PAGE) do
  last = found[index].number
  if found[index].kept_ms > state.seen then table.insert(orders, found[index].order) end
end
return {
  orders = orders[1] and orders,
  cursor = { born_ms = tonumber(state.born), number = last },
  more = #found >= ORDERS_PER_PAGE,
  now_ms = state.seen,
  bans = count_bans('player'),
}, state.keys ~= nil

local server = step.server
local game = get(MATCHES, server)
if not (game or rules.on_demand) then return cjson.null end
if step.cpu_permille then
  forget_load(server)
  if state.loads < MAX_LOADS then
    redis.call('HSET', LOADS, server, step.cpu_permille)
    state.loads, state.load_sum = state.loads + 1, state.load_sum + step.cpu_permille
    redis.call('ZADD', LOAD_DEADLINES, clock + LOAD_LIFE_MS, server)
  end
end
if not game then return { has_ended = false, was_silent = false } end
local has_ended = step.ended_match ~= nil and step.ended_match ~= game.ended
for _, old in ipairs(game.earlier or {}) do
  if old[1] == step.ended_match and state.seen < old[2] + EARLIER_END_MS then has_ended = false end
end
local is_watched = game.heard or step.cpu_permille
if is_watched then redis.call('ZADD', LOAD_DEADLINES, 'NX', clock + LOAD_LIFE_MS, server) end
change(server, function(changed)
  changed.heard, changed.silent = is_watched and clock, nil
  if not has_ended then return end
  changed.earlier = game.ended and { { game.ended, game.ended_at or 0 }, unpack(game.earlier or {}) }
  if game.ended then changed.earlier[EARLIER_ENDS + 1] = nil end
  changed.ended, changed.ended_at = step.ended_match, state.seen
end)
for _, id in ipairs(has_ended and members(server) or {}) do
  local player = get(PLAYERS, id)
  if player.stage == 'playing' then leave(id, player) end
end
return { has_ended = has_ended, was_silent = game.silent or false }

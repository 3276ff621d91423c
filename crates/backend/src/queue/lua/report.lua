local server = step.server
local game = get(MATCHES, server)
if not (game or rules.on_demand) then return false end
if step.cpu_permille then
  forget_load(server)
  if state.loads < MAX_LOADS then
    redis.call('HSET', LOADS, server, step.cpu_permille)
    state.loads, state.load_sum = state.loads + 1, state.load_sum + step.cpu_permille
    redis.call('ZADD', LOAD_DEADLINES, clock + LOAD_LIFE_MS, server)
  end
end
if game and step.ended_match and step.ended_match ~= game.ended then
  game.ended = step.ended_match
  put(MATCHES, server, game)
  for _, id in ipairs(members(server)) do
    local player = get(PLAYERS, id)
    if player.stage == 'playing' then leave(id, player) end
  end
end
return true

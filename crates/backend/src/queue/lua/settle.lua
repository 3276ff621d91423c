local id = step.id
if redis.call('ZREM', PLACEMENTS, id) == 0 then return false end
local game = get(MATCHES, id)
if step.outcome == 'later' then
  game.started = game.started or step.started
  redis.call('ZADD', PLACEMENTS, clock + step.after_ms, id)
elseif step.outcome == 'placed' then
  game.session, game.location = step.session, step.location
  for _, member in ipairs(members(id)) do
    local player = get(PLAYERS, member)
    player.player_session = step.player_sessions[member]
    put(PLAYERS, member, player)
  end
else
  game.failure = step.failure
end
put(MATCHES, id, game)
return true

local player = get(PLAYERS, step.player)
if player then leave(step.player, player) end
return player ~= nil

if not is_banned(step.player) then return false end
decide(step.player, 0)
return true

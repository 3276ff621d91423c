local until_ms, old = state.seen + step.length_ms, get_ban(step.player)
if old and old.until_ms >= until_ms then return old end
local kept = count_bans('player')
if (not old or old.until_ms == 0) and kept - count_bans('lifted') >= MAX_BANS or not old and kept >= MAX_KEPT_BANS then
  return cjson.null
end
return decide(step.player, until_ms)

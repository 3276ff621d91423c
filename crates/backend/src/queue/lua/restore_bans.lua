for _, ban in ipairs(step.bans) do
  local held = get_ban(ban.player)
  if not held or held.decided_ms < ban.decided_ms then enforce(ban) end
end
return cjson.null

redis.call('ZREMRANGEBYSCORE', REVOKED, '-inf', clock)
for _, server in ipairs(due(LOAD_DEADLINES, TICK_WORK)) do forget_load(server) end
local overdue = due(DEADLINES, TICK_WORK)
for _, id in ipairs(overdue) do
  local player = get(PLAYERS, id)
  if player.stage == 'called' then
    player.stage = 'absent'
    put(PLAYERS, id, player)
    redis.call('ZADD', DEADLINES, player.due + rules.patience_ms, id)
    state.owed = math.min(state.owed, rate * GRACE_MS) + ADMISSION
  else
    forget(id, player)
  end
end
local more = admit(TICK_WORK) or #overdue == TICK_WORK

-- cjson writes an empty list as an object, so those are left out.
local leases = {}
for index, id in ipairs(due(PLACEMENTS, step.leases)) do
  if state.gathering == id then state.gathering = nil end
  redis.call('ZADD', PLACEMENTS, clock + LEASE_MS, id)
  local game, placement = get(MATCHES, id), { id = id }
  if not game.started then
    placement.players = {}
    for place, member in ipairs(members(id)) do
      placement.players[place] = { id = member, latencies = get(PLAYERS, member).latencies }
    end
  end
  leases[index] = { placement = placement, started = game.started or false, age_ms = clock - game.created }
end
return {
  more = more,
  listed = state.seats ~= nil,
  waiting = state.waiting,
  seated = redis.call('HLEN', PLAYERS) - state.waiting,
  seats = state.seats or 0,
  rate = rate,
  leases = leases[1] and leases,
}

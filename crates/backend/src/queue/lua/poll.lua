local id = step.player
local player, admits = polling, false
local game = player and player.seat and get(MATCHES, player.match_id)
local function has_better()
  if rules.on_demand then return state.loads > 0 end
  local other = has_live_room() and choose(player)
  return other and not get(MATCHES, other).silent
end
local is_stranded = game and (game.closed and (game.closed ~= 'draining' or player.stage ~= 'playing')
  or game.silent and (rules.skip_silent or has_better()))
if is_stranded then
  leave(id, player)
  if not player.number then state.counter = state.counter + 1 end
  state.waiting, game = state.waiting + 1, nil
  player = { number = player.number or state.counter, joined = player.joined, latencies = player.latencies }
elseif not player then
  if is_banned(id) then return 'banned' end
  if state.waiting >= rules.max_waiting then return 'full' end
  state.waiting, state.counter = state.waiting + 1, state.counter + 1
  player = { number = state.counter, joined = clock }
end
if not player.seat then
  if #step.latencies > 0 then player.latencies = step.latencies end
  player.due = clock
  admits = can_admit()
  redis.call('ZADD', LINE, player.number, id)
  if admits then
    put(PLAYERS, id, player)
    admit(POLL_WORK)
    player = get(PLAYERS, id)
  end
end

if not player.seat then
  if player.parked then
    local before = redis.call('ZLEXCOUNT', PARKED, '[' .. player.parked .. ' ', '(' .. parking(id, player))
    return wait(id, player, before)
  end
  local ahead = redis.call('ZRANK', LINE, id)
  return wait(id, player, ahead), ahead > 0 and not admits and not is_stranded
end
game = game or get(MATCHES, player.match_id)
if game.session and not game.failure then
  local is_old = player.stage == 'playing' or clock >= (game.placed or 0) + FRESH_PLACEMENT_MS
  return { [is_old and player.player_session and 'returned' or 'ready'] = tell(id, player, game) }
end
if player.stage == 'absent' then state.owed = state.owed - ADMISSION end
if game.failure then
  forget(id, player)
  return { failed = game.failure }
end
player.stage = 'placing'
put(PLAYERS, id, player)
redis.call('ZADD', DEADLINES, clock + MIN_RETRY_MS + rules.patience_ms, id)
return { placing = { retry_after_ms = MIN_RETRY_MS } }

local id = step.player
local player, admits, ahead = get(PLAYERS, id), false, nil
local game = player and player.seat and get(MATCHES, player.match_id)
local is_stranded = game and (game.closed and (game.closed ~= 'draining' or player.stage ~= 'playing')
  or game.silent and (rules.skip_silent or has_live_room() and (state.loads > 0 or not rules.on_demand)))
if is_stranded then
  leave(id, player)
  if not player.number then state.counter = state.counter + 1 end
  state.waiting, game = state.waiting + 1, nil
  player = { number = player.number or state.counter, latencies = player.latencies }
elseif not player then
  if is_banned(id) then return 'banned' end
  if state.waiting >= rules.max_waiting then return 'full' end
  state.waiting, state.counter = state.waiting + 1, state.counter + 1
  player = { number = state.counter }
end
if not player.seat then
  if #step.latencies > 0 then player.latencies = step.latencies end
  player.due = clock
  admits = can_admit()
  -- Most polls find the player in line and admit nobody.
  ahead = not admits and redis.call('ZRANK', LINE, id)
  if not ahead then redis.call('ZADD', LINE, player.number, id) end
  if admits then
    put(PLAYERS, id, player)
    admit(POLL_WORK)
    player = get(PLAYERS, id)
  end
end

if not player.seat then
  ahead = ahead or redis.call('ZRANK', LINE, id)
  local retry_after_ms = clamp(math.floor(ahead * 500 / rules.admit_per_second), MIN_RETRY_MS, MAX_RETRY_MS)
  player.due = clock + retry_after_ms
  put(PLAYERS, id, player)
  redis.call('ZADD', DEADLINES, player.due + rules.patience_ms, id)
  local has_same_keys = ahead > 0 and not admits and not is_stranded
  return { waiting = { position = ahead + 1, retry_after_ms = retry_after_ms } }, has_same_keys
end
if player.stage == 'absent' then state.owed = state.owed - ADMISSION end
game = game or get(MATCHES, player.match_id)
if game.failure then
  forget(id, player)
  return { failed = game.failure }
end
local is_old = player.stage == 'playing' or clock >= (game.placed or 0) + FRESH_PLACEMENT_MS
if player.stage ~= 'playing' then
  player.stage, player.native = game.session and 'playing' or 'placing', rules.native
elseif player.native == nil then
  player.native = rules.native_if_unrecorded
end
player.session = game.session
put(PLAYERS, id, player)
if not game.session then
  redis.call('ZADD', DEADLINES, clock + MIN_RETRY_MS + rules.patience_ms, id)
  return { placing = { retry_after_ms = MIN_RETRY_MS } }
end
redis.call('ZADD', DEADLINES, clock + rules.seat_ms, id)
return {
  [is_old and player.player_session and 'returned' or 'ready'] = {
    id = player.seat,
    match_id = player.match_id,
    session = game.session,
    location = game.location,
    player_session = player.player_session,
    native = player.native,
  },
}

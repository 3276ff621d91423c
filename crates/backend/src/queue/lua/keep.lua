local id, seat = step.player, step.seat
if is_banned(id) then return 'banned' end
if redis.call('ZSCORE', REVOKED, seat.id .. ' ' .. id) then return 'gone' end
local player = get(PLAYERS, id)
if player and player.seat ~= seat.id then return 'gone' end
if player and (get(MATCHES, seat.match_id) or {}).closed == 'lost' then
  player.session = seat.session
  leave(id, player)
  return 'gone'
end
if not player then
  if step.issued < ((get(MATCHES, seat.match_id) or {}).ended_at or 0) then return 'gone' end
  player = { seat = seat.id, match_id = seat.match_id, player_session = seat.player_session, stage = 'playing' }
  player.issued, player.attachment = step.issued, seat.attachment
  change(seat.match_id, function(game)
    if not game.session then game.session, game.location = seat.session, seat.location end
    join(game, seat.match_id, id)
  end)
end
if player.native == nil or player.session ~= seat.session then
  if player.native == nil then player.native = step.native end
  player.session = seat.session
  put(PLAYERS, id, player)
end
redis.call('ZADD', DEADLINES, clock + rules.seat_ms, id)
return 'held'

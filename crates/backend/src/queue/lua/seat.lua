local server = step.server
local game = get(MATCHES, server)
if not (game and game.seats) then return 'unknown_server' end
local function is_member(id) return redis.call('ZSCORE', MEMBERS, server .. ' ' .. id) end

local banned, newcomers = {}, 0
for _, member in ipairs(step.party) do
  if is_banned(member.id) then table.insert(banned, member.id) end
  if not is_member(member.id) then newcomers = newcomers + 1 end
end
if banned[1] then return { banned = banned } end
if game.closed and game.closed ~= 'draining' or newcomers > 0 and (game.closed or game.silent) then return 'closed' end
if newcomers > 0 and game.taken + newcomers > game.seats then return 'full' end
if newcomers > 0 and clock < (state.paused_until or 0) then return 'paused' end

local seats = {}
for index, member in ipairs(step.party) do
  local id, player = member.id, get(PLAYERS, member.id)
  if not is_member(id) then
    if player then leave(id, player) end
    state.counter = state.counter + 1
    player = { number = state.counter, joined = clock, match_id = server }
    player.seat = string.format('%d-%d', state.seen, player.number)
    change(server, function(changed) join(changed, server, id) end)
  end
  player.attachment = member.attachment
  seats[index] = tell(id, player, game)
end
return { seated = seats }

# shellcheck shell=bash
# `scripts/demo --self-hosted`: examples/play queues at the real backend and plays through the real gateway, while
# a relay is killed and the network is cut. It fails if a packet from the game server was lost.

# shellcheck source=scripts/lib/demo.sh
source scripts/lib/demo.sh

[[ $(uname -s) == Linux ]] || give_up "relaykit-server runs on Linux only; plain scripts/demo needs none of it"
server=$target_dir/debug/relaykit-server
locations=(north south)
edges=(edge1 edge2 edge3)
crowd=12
declare -A pid address metrics
export no_proxy=127.0.0.1

say() { printf '%3d s  %-7s %s\n' "$SECONDS" "$1" "$2"; }

# launch NAME COMMAND... returns once the program has printed where it listens.
launch() {
    : >"$run/$1.ready"
    "${@:2}" >"$run/$1.ready" 2>"$run/$1.log" &
    pid[$1]=$!
    until [[ -s $run/$1.ready ]]; do
        kill -0 $! 2>/dev/null || give_up "$1 did not start: $(cat "$run/$1.log")"
        sleep 0.02
    done
}

# serve NAME ARGUMENT... starts relaykit-server, at the addresses that this name had before, if any.
serve() {
    launch "$1" "$server" "${@:2}" --listen "${address[$1]:-127.0.0.1:0}" --metrics "${metrics[$1]:-127.0.0.1:0}"
    address[$1]=$(jq -r '.listen[0]' "$run/$1.ready")
    metrics[$1]=$(jq -r .metrics "$run/$1.ready")
}

start_edge() { serve "$1" edge --key-file "$run/edge.key" --config "$run/edge.toml" --egress "${address[egress]}"; }

kill_edge() {
    kill -KILL "${pid[$1]}"
    wait "${pid[$1]}" || true
} 2>/dev/null

backend_config() {
    local location edge
    printf 'version = 1\nkey_file = "key"\n[queue]\nadmit_per_second = 2\n'
    for location in "${locations[@]}"; do
        echo "[[locations]]"
        echo "name = '$location'"
        echo "beacon = { host = '127.0.0.1', port = ${address[$location]#*:} }"
        echo "servers = [{ address = '$(<"$run/$location-game.ready")', seats = 16 }]"
        echo "edges = ["
        for edge in "${edges[@]}"; do echo "{ address = '${address[$edge]}', health = '${metrics[$edge]}' },"; done
        echo "]"
    done
}

start_site() {
    local name
    "$server" keygen --out "$run/key"
    "$server" edge-key --key-file "$run/key" --out "$run/edge.key"
    # A demo puts no program into the kernel.
    printf 'version = 1\nruntime.lane = false\n' >"$run/edge.toml"
    serve egress egress --key-file "$run/key"
    for name in "${edges[@]}"; do start_edge "$name"; done
    for name in "${locations[@]}"; do
        serve "$name" beacon
        launch "$name-game" "$out/play/game-server"
    done
    backend_config >"$run/backend.toml"
    serve backend backend --dev --config "$run/backend.toml"
}

fetch() { curl --silent --show-error --fail --max-time 30 "$@"; }

start_player() {
    local number line
    for ((number = 1; number <= crowd; number++)); do
        fetch --oauth2-bearer "player$number" --request POST "http://${address[backend]}/v1/play" >/dev/null
    done
    say demo "$crowd other players have asked to play, and 2 get in each second"
    mkfifo "$run/output"
    while read -r line; do say client "$line" | tee -a "$run/transcript"; done <"$run/output" &
    pid[printer]=$!
    "$out/play/play" "http://${address[backend]}" alice >"$run/output" 2>&1 &
    pid[player]=$!
}

# await TEXT waits for the client to print it.
await() {
    local deadline=$((SECONDS + 60))
    until grep -qs "$1" "$run/transcript"; do
        if ((SECONDS > deadline)) || ! kill -0 "${pid[printer]}" 2>/dev/null; then
            grep -qs "$1" "$run/transcript" || give_up "the client never said \"$1\""
        fi
        sleep 0.05
    done
}

busiest_edge() {
    local edge
    for edge in "${edges[@]}"; do
        fetch "http://${metrics[$edge]}/metrics" |
            awk -v edge="$edge" '$1 == "relaykit_packets_total{direction=\"downstream\"}" { print $2, edge }'
    done | sort -n | awk 'END { print $2 }'
}

break_things() {
    local victim edge survivors=()
    sleep 3
    victim=$(busiest_edge)
    kill_edge "$victim"
    say demo "KILLED the relay in use, ${address[$victim]}, with kill -9"

    sleep 3
    for edge in "${edges[@]}"; do [[ $edge == "$victim" ]] || survivors+=("$edge"); done
    # Stopping them would not do: their sockets would keep the packets.
    for edge in "${survivors[@]}"; do kill_edge "$edge"; done
    say demo "CUT the network, by killing the other two: no game packet gets through"

    await disconnected
    sleep 1
    say demo "RESTORING it, by starting those two again"
    for edge in "${survivors[@]}"; do start_edge "$edge"; done
}

need curl jq libcurl4-openssl-dev nlohmann-json3-dev
build_example play
step "compiling relaykit-server (a few minutes the first time)" cargo build --locked -p relaykit-server
start_site
cat <<END

Running on this machine: a backend, three edges (the relays), an egress,
and a beacon and a game server for each of two locations. The match takes
24 s, in a native session, and the server sends 25 numbered packets a second.

END
SECONDS=0
start_player
await "playing in"
break_things
await resumed
await "lost: "
wait "${pid[player]}" || give_up "the client failed"
wait "${pid[printer]}"

grep -q "lost: 0, repeated: 0" "$run/transcript" || give_up "packets from the server were lost or repeated"
for line in "ping to" "place in the queue" refreshed left; do await "$line"; done
cat <<END

No packet from the server was lost: the egress kept them until the client was back.
The client is examples/play/play.cpp.
END

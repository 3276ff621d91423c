#!/usr/bin/env bash
# For the bindings' tests: two edges, an egress and an echo server. It prints one line of details with a SessionKey,
# and runs until its stdin closes. testing.sh says where the programs are.
set -euo pipefail
cd "$(mktemp -d)"
# An egress that is asked to stop would wait for its sessions.
trap 'exec 2>/dev/null; jobs -p | xargs -r kill -KILL; wait; rm -rf "$PWD"' EXIT

# start NAME COMMAND... waits for the command's first line.
start() {
    mkfifo "$1.out"
    "${@:2}" >"$1.out" 2>"$1.log" </dev/null &
    head -1 "$1.out" >"$1"
    [[ -s $1 ]] || { cat "$1.log" >&2 && exit 1; }
}

"$RELAYKIT_SERVER" keygen --out key >&2
printf 'version = 1\nruntime.lane = false\n' >relays.toml
common=(--key-file key --config relays.toml --listen 127.0.0.1:0 --metrics 127.0.0.1:0)
start server "$RELAYKIT_CLI" lab --echo --direct --duration 200s
start egress "$RELAYKIT_SERVER" egress "${common[@]}"
endpoints=()
for edge in one two; do
    start $edge "$RELAYKIT_SERVER" edge "${common[@]}" --egress "$(jq -r '.listen[0]' egress)"
    endpoints+=(--endpoint "$(jq -r '.listen[0]' $edge)")
done
"$RELAYKIT_SERVER" token --key-file key --player alice "${endpoints[@]}" \
    --server "$(jq -r '.PlayerConnectionDetails[0].Endpoints[0] | "\(.IpAddress):\(.Port)"' server)" | jq -c .
cat >/dev/null

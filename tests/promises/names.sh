# shellcheck shell=bash disable=SC2154
# Every command, flag, config key, route, JSON key, metric and C name in names.txt is still there. The functions below
# list today's, one a line, with the name itself as the last word.

need clang-19
cli=$RELAYKIT_CLI server=$RELAYKIT_SERVER list=$root/tests/promises/names.txt

# flags PROGRAM
flags() {
    local command
    for command in $("$1" --help | sed -n '/^Commands:/,/^$/s/^  \([a-z-]*\) .*/\1/p' | grep -vx help); do
        echo "command ${1##*/} $command"
        "$1" "$command" -h >usage
        sed -nE "s/^ +(-., )?(--[a-z-]+).*/flag ${1##*/} $command \2/p" usage
        sed -nE 's/^ +(--[a-z-]+).*possible values: ([^]]*).*/\1 \2/p' usage | tr -d , |
            awk -v start="choice ${1##*/} $command" '{ for (i = 2; i <= NF; i++) print start, $1, $i }'
        sed -n "/^Commands, on stdin/,\$s/^  \([a-z]*\) .*/command ${1##*/} $command \1/p" usage
    done
}

# accepts PROGRAM COMMAND FLAG: the help leaves out a flag that asks for what is now the default.
accepts() { [[ $("${cli%/*}/$1" "$2" "$3=" --help 2>&1) != *"unexpected argument"* ]]; }

hidden_flags() {
    local program command flag
    ! accepts relaykit-server token --no-such-flag || give_up "an unknown flag passes for a known one"
    grep '^flag ' "$list" | { grep -vxFf today || true; } | while read -r _ program command flag; do
        if grep -qx "command $program $command" today && accepts "$program" "$command" "$flag"; then
            echo "flag $program $command $flag"
        fi
    done
}

# keys_of FILE TABLES COMMAND... gives the command a key that no table has, and lists those that it expects instead.
keys_of() {
    local table
    for table in top $2; do
        # A comma stands for a line break, so that a list's table can follow its parent's.
        printf 'version = 1\n%s\nunknown = 1\n' "${table#top}" | tr , '\n' >"$1"
        ("${@:3}" 2>&1 || true) | sed -n 's/.*unknown field .unknown., expected//p' | grep -Eo '.[A-Za-z_]+.' |
            sed -n "s/^.\([A-Za-z_]*\)\`$/key $1 ${table##*,} \1/p" | grep . || give_up "$1 has no table $table"
    done
}

config_keys() {
    local -
    set -f
    keys_of relaykit.toml '[runtime] [sessions] [admission] [admission.per_ip] [player] [native] [shedding] [beacon]
        [[classes]] [[egresses]]' "$server" gateway --check --config relaykit.toml --key-file key --listen 127.0.0.1:0
    keys_of backend.toml '[auth] [http] [queue] [tokens] [agones] [[locations]]
        [[locations]],[[locations.edges]] [[locations]],[[locations.egresses]] [[locations]],[[locations.servers]]
        [[locations]],[locations.beacon] [[locations]],[locations.agones]' "$server" backend --check --config backend.toml
    keys_of scenario.toml '[client] [[client.then]] [link] [[relay]] [[relay]],[relay.burst] [[fault]]
        [[fault]],[fault.flap]' "$cli" simulate scenario.toml
}

# shape NAME lists the way to each key of the JSON on stdin.
shape() { jq -r --arg name "$1" 'paths | map(strings) | select(length > 0) | "json \($name): \(join(" "))"'; }

# ask ADDRESS BEARER METHOD ROUTE CURL_ARGUMENT...
ask() {
    local status route=${4%%\?*}
    status=$(curl --silent --max-time 30 --output answer --write-out '%{http_code}' --oauth2-bearer "$2" --request "$3" \
        "http://$1$4" "${@:5}")
    echo "route $3 $status $route"
    shape "$3 $route $status" <answer
}

# pages ROLE lists its metrics, their labels, and the labels' values that are words.
pages() {
    local page at
    at=http://$(jq -r .metrics "$1")
    shape "started $1" <"$1"
    curl --silent --fail --max-time 30 "$at/metrics" | awk -F '[{}, ]' -v role="$1" '
        /^# TYPE/ { print "metric", role, $3 }
        /^[a-z]/ { for (i = 2; i < NF; i++) if (split($i, label, /="|"/) > 1 && label[1] != "le") {
            print "label", $1, label[1]
            if (label[2] ~ /^[a-z_]+$/) print "label", $1, label[1], label[2]
        } }'
    for page in healthz readyz; do
        curl --silent --max-time 30 --output /dev/null --write-out "route $1 %{http_code} /$page\n" "$at/$page"
    done
}

commands() {
    "$server" token --native --key-file key --player a --server 127.0.0.1:9 --endpoint 127.0.0.1:9 | shape token
    "$cli" simulate --policy direct --seeds 1 --json | tee simulated | shape simulate
    jq -r '"scenario \(.scenarios[].name)"' simulated
    "$cli" lab --at 0s 'kill 0' --duration 10ms </dev/null | shape lab
    start lab "$cli" lab --echo --direct --beacon home=1ms --locations locations.json --duration 100s
    shape locations <locations.json
    "$cli" ping --json --deadline 30s --locations locations.json | shape ping
}

servers() {
    local role game api at deadline common=(--key-file key --listen 127.0.0.1:0 --metrics 127.0.0.1:0)
    game=$(head -1 lab | jq -r '.PlayerConnectionDetails[0].Endpoints[0] | "\(.IpAddress):\(.Port)"')
    (umask 077 && for name in api report; do od -An -N32 -tx1 /dev/urandom | tr -d ' \n' >$name.secret; done)
    start egress "$server" egress --config relays.toml "${common[@]}" --api 127.0.0.1:0 --api-token-file api.secret
    start edge "$server" edge --config relays.toml "${common[@]}" --egress "$(address egress)"
    cat >backend.toml <<EOT
version = 1
auth.report_secret_file = "report.secret"
[[locations]]
name = "home"
beacon = { host = "127.0.0.1", port = 9 }
edges = [{ address = "$(address edge)" }]
servers = [{ address = "$game", seats = 1, name = "one" }]
EOT
    start backend "$server" backend --dev --native --config backend.toml "${common[@]}"
    at=$(address backend) api=$(jq -r .api egress)
    ask "$at" ann GET /v1/locations
    ask "$at" ann POST /v1/play
    cp answer details.json
    ask "$at" ann GET /v1/connection --header "Relaykit-Ticket: $(jq -r .ticket answer)"
    ask "$at" ann GET /v1/connection --header "Relaykit-Ticket: bad"
    ask "$at" ben POST /v1/play --data '{"latencies": {"home": 18.4}}'
    ask "$at" "$(<report.secret)" POST /v1/report --data '{"server": "one", "cpu_percent": 41}'

    "$cli" check --json --probe 00 --details details.json | shape check
    start forward "$cli" forward --details details.json --listen 127.0.0.1:0
    exec 3<>"/dev/udp/$(tr : / <forward)"
    # Some keys come only once the session has been measured.
    deadline=$((SECONDS + 30))
    until grep -q '"round_trip_ms":[0-9]' answer; do
        ((SECONDS < deadline)) || give_up "the session was never measured: $(tail answer forward.log)"
        printf hello >&3
        sleep 0.1
        ask "$api" "$(<api.secret)" GET '/v1/sessions?player=ann'
    done
    ask "$api" "$(<api.secret)" GET "/v1/verify?player=ann&address=$(jq -r '.sessions[0].address' answer)"
    ask "$api" "$(<api.secret)" POST '/v1/bans?player=ann&seconds=60'
    ask "$api" "$(<api.secret)" DELETE '/v1/bans?player=ann'
    wait_for '"kicked"' egress.log
    grep 'session ended' egress.log | shape "session ended"
    ask "$at" "$(<report.secret)" POST /v1/report --data '{"server": "one", "ended_match": "1"}'
    ask "$at" ann DELETE /v1/play
    for role in egress edge backend; do pages $role; done
}

# Keeps the lines whose last word is in the release's manual.
shown() {
    (cd "$release" && cat README.md docs/*.md include/relaykit.h crates/server/*.yaml crates/server/deploy/*.toml) |
        grep -Eo -e '(/v1)?/[a-z]+' -e '[A-Za-z0-9_-]+' >words
    awk 'NR == FNR { known[$0]; next }
        { name = $NF; short = name; sub(/^relaykit_(backend|sessions)_?/, "", short) }
        name in known || short in known || "_" short in known' words -
}

prepare_relays
{
    flags "$cli"
    flags "$server"
    config_keys
    commands
    servers
    "$root/c-tests/abi/describe" "$root/include/relaykit.h" | cut -f 1,2 | tr '\t.' '  ' | sed 's/^/c /'
} >today
if $record; then shown <today | LC_ALL=C sort -u >"$list"; fi
hidden_flags >hidden
[[ -s $list ]] || give_up "$list is empty"
! grep -vxF -f today -f hidden "$list" || give_up "the release's manual shows these names, which are gone"
echo "$(wc -l <"$list") released names are still there"

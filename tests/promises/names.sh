# shellcheck shell=bash disable=SC2154
# Every released command, flag, config key, route, JSON key and metric is still there. Both versions are asked the same.

# flags PROGRAM
flags() {
    local command
    for command in $("$1" --help | sed -n '/^Commands:/,/^$/s/^  \([a-z-]*\) .*/\1/p' | grep -vx help); do
        "$1" "$command" -h | grep -Eo '^ +(-., )?--[a-z-]+|possible values: [^]]*' | grep -Eo '[a-z-]{2,}' |
            sed "s/^/${1##*/} $command /"
    done
}

# keys_of FILE TABLES COMMAND... gives the command a key that no table has, and lists those that it expects instead.
keys_of() {
    local table
    for table in '' $2; do
        # A comma stands for a line break, so that a list's table can follow its parent's.
        printf 'version = 1\n%s\nunknown = 1\n' "${table//,/$'\n'}" >"$1"
        ("${@:3}" 2>&1 || true) | sed -n 's/.*unknown field .unknown., expected//p' | grep -Eo '.[a-z_]+.' |
            sed -n "s/^.\([a-z_]*\)\`$/$1 $table \1/p" | grep . || give_up "$1 has no table $table"
    done
}

config_keys() {
    local -
    set -f
    keys_of relays.toml '[runtime] [sessions] [admission] [admission.per_ip] [player] [native] [shedding] [beacon]
        [[classes]] [[egresses]]' "$server" gateway --check --config relays.toml --key-file key --listen 127.0.0.1:0
    keys_of backend.toml '[auth] [http] [queue] [tokens] [[locations]] [[locations]],[[locations.edges]]
        [[locations]],[[locations.servers]] [[locations]],[locations.beacon]' "$server" backend --check --config backend.toml
    keys_of scenario.toml '[client] [[client.then]] [[relay]] [[relay]],[relay.burst] [[fault]]
        [[fault]],[fault.flap]' \
        "$cli" simulate scenario.toml
}

# shape NAME lists the way to each value in the JSON on stdin, with its type.
shape() { jq -r --arg name "$1" 'paths as $path | "\($name) \($path | map(strings) | join(".")) \(getpath($path) | type)"'; }

# ask PLAYER METHOD ROUTE CURL_ARGUMENT...
ask() {
    local status
    status=$(curl --silent --max-time 30 --output answer --write-out '%{http_code}' --oauth2-bearer "$1" --request "$2" \
        "http://$(jq -r '.listen[0]' backend)$3" "${@:4}")
    echo "$2 $3 $status"
    shape "$2 $3 $status" <answer
}

metrics() { curl --silent --fail --max-time 30 "http://$(jq -r .metrics "$1")/metrics" | sed -n "s/^\([a-z].*\) .*/$1 \1/p"; }

answers() {
    local role listen=(--listen 127.0.0.1:0 --metrics 127.0.0.1:0)
    "$server" token --native --key-file key --player a --server 127.0.0.1:9 --endpoint 127.0.0.1:9 | shape token
    "$cli" simulate calm --seeds 1 --json | shape simulate
    "$cli" lab --at 0s 'kill 0' --duration 10ms </dev/null | shape lab
    start lab "$cli" lab --beacon home=1ms --locations locations.json --duration 60s
    shape locations <locations.json
    "$cli" ping --json --deadline 30s --locations locations.json | shape ping

    relays_config "$version" >gateway.toml
    start gateway "$server" gateway --config gateway.toml --key-file key "${listen[@]}"
    cat >backend.toml <<EOT
version = 1
auth.report_secret_file = "report.secret"
[[locations]]
name = "home"
beacon = { host = "127.0.0.1", port = 9 }
edges = [{ address = "$(jq -r '.listen[0]' gateway)" }]
servers = [{ address = "127.0.0.1:13", seats = 1, name = "one" }]
EOT
    start backend "$server" backend --dev --native --config backend.toml --key-file key "${listen[@]}"
    ask ann GET /v1/locations
    ask ann POST /v1/play
    ask ann GET /v1/connection --header "Relaykit-Ticket: $(jq -r .ticket answer)"
    ask ann GET /v1/connection --header "Relaykit-Ticket: bad"
    ask ben POST /v1/play --data '{"latencies": {"home": 18.4}}'
    ask "$(<report.secret)" POST /v1/report --data '{"server": "one", "cpu_percent": 41}'
    ask ann DELETE /v1/play
    for role in gateway backend; do
        shape "started $role" <$role
        metrics $role
        for route in healthz readyz; do
            curl --silent --max-time 30 --output /dev/null --write-out "$role $route %{http_code}\n" \
                "http://$(jq -r .metrics $role)/$route"
        done
    done
    end_jobs
}

"${bin[old]}/relaykit-server" keygen --out key
(umask 077 && od -An -N32 -tx1 /dev/urandom | tr -d ' \n' >report.secret)
for version in old new; do
    cli=${bin[$version]}/relaykit-cli server=${bin[$version]}/relaykit-server
    { flags "$cli" && flags "$server"; } >$version.flags
    config_keys >$version.keys
    answers >$version.answers
done
still_there "commands, flags and choices" old.flags new.flags
still_there "config keys" old.keys new.keys
still_there "routes, JSON keys and metrics" old.answers new.answers

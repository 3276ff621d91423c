# shellcheck shell=bash disable=SC2154
# Every mix of released and current client, edge, egress and token issuer plays, plain and native.

"${bin[old]}/relaykit-server" keygen --out key
"${bin[new]}/relaykit-server" edge-key --key-file key --out edge.key
declare -A edge_key=([old]=key [new]=edge.key)
for version in old new; do
    relays_config $version >$version.toml
    printf 'runtime.workers = 1\nadmission.per_ip = { per_second = 100, burst = 100 }\n' >>$version.toml
done
# relay NAME VERSION ROLE ARGUMENT...
relay() { start "$1" "${bin[$2]}/relaykit-server" "${@:3}" --config "$2.toml" --listen 127.0.0.1:0; }
address() { jq -r '.listen[0]' "$1"; }

start game "$RELAYKIT_CLI" lab --echo --direct --duration 600s
game=$(jq -r '.PlayerConnectionDetails[0].Endpoints[0] | "\(.IpAddress):\(.Port)"' game)
for egress in old new; do
    relay $egress $egress egress --key-file key
    for edge in old new; do
        relay $edge-$egress $edge edge --key-file "${edge_key[$edge]}" --egress "$(address $egress)"
    done
done

# echoes ADDRESS: whether three different packets come back, each within 50 tries.
echoes() (
    exec 3<>"/dev/udp/${1/://}"
    for word in one two three; do
        for ((try = 0; ; try++)); do
            ((try < 50)) || exit 1
            printf %s $word >&3
            [[ $(timeout 0.2 dd bs=99 count=1 status=none <&3) != "$word" ]] || break
        done
    done
)

mixes=0
for mix in {old,new}:{old,new}:{old,new}:{old,new}:{plain,native}; do
    IFS=: read -r client edge egress issuer mode <<<"$mix"
    flags=()
    [[ $mode == plain ]] || flags=(--native)
    "${bin[$issuer]}/relaykit-server" token "${flags[@]}" --key-file key --player "$mix" --server "$game" \
        --endpoint "$(address "$edge-$egress")" >details.json
    start "$mix" "${bin[$client]}/relaykit-cli" forward --details details.json --listen 127.0.0.1:0
    echoes "$(<"$mix")" ||
        give_up "no $mode match: $client client, $edge edge, $egress egress, $issuer issuer"$'\n'"$(tail "$mix.log")"
    kill $!
    mixes=$((mixes + 1))
done
echo "$mixes mixes of old and new play"

# A new end that requires encryption plays with a new one, and not with a released one.
echo 'native.require_encryption = true' >>new.toml
relay strict new egress --key-file key
relay old-strict old edge --key-file key --egress "$(address strict)"
for mix in new:strict:plays new:old:refused old:strict:refused; do
    IFS=: read -r client egress expected <<<"$mix"
    flags=()
    [[ $client == old ]] || flags=(--require-encryption)
    "${bin[old]}/relaykit-server" token --native --key-file key --player "$mix" --server "$game" \
        --endpoint "$(address "old-$egress")" >details.json
    start "$mix" "${bin[$client]}/relaykit-cli" forward "${flags[@]}" --details details.json --listen 127.0.0.1:0
    if echoes "$(<"$mix")"; then outcome=plays; else outcome=refused; fi
    [[ $outcome == "$expected" ]] || give_up "a $client client with the $egress egress: $outcome"
    kill $!
done
grep -q 'too old to encrypt' new:old:refused.log || give_up "the client did not say why: $(tail new:old:refused.log)"
echo "required encryption refuses a released peer"

# shellcheck shell=bash disable=SC2154
# The programs of the release's manual build against today's package without a warning, and play, plain and native.
# The files in programs/ supply what the manual's code blocks leave to the reader.

need libenet-dev libcurl4-openssl-dev nlohmann-json3-dev
programs=$root/tests/promises/programs

# Each block goes into a file such as integration.2.cpp, the second C++ block of that page.
mkdir blocks
awk '/^```/ {
        page = FILENAME; gsub(/.*\/|\.md$/, "", page); language = substr($0, 4)
        file = language ~ /^(c|cpp|csharp)$/ ? "blocks/" page "." (++count[page language]) "." language : ""
        next
    }
    file { print >file }' "$release/README.md" "$release"/docs/*.md
# Unreal's blocks need the engine.
rm blocks/unreal.*
for block in blocks/*; do
    grep -qrF "#include \"${block#*/}\"" "$programs" || give_up "no file in $programs includes ${block#*/}"
done

install_relaykit
cmake -S "$programs" -B build -DCMAKE_PREFIX_PATH="$scratch/prefix" -DRELEASE="$release" -DBLOCKS="$PWD/blocks" >/dev/null
build() { cmake --build build --parallel "$(nproc)" "$@" >/dev/null || give_up "a released program no longer builds"; }

# run NAME COMMAND... runs it in the background, with its output in NAME.out.
declare -A running
run() {
    timeout 120 "${@:2}" >"$1.out" 2>&1 &
    running[$1]=$!
}

# with_lab NAME LAB_FLAGS COMMAND... runs it against a lab of its own, whose details are in NAME.json.
with_lab() {
    # shellcheck disable=SC2086 # The flags are a list of words.
    start "$1.lab" "$RELAYKIT_CLI" lab $2 --details "$1.json" --duration 120s
    run "$1" "${@:3}"
}

# The longest match goes first, and plays while the rest is built.
build --target play game-server
prepare_relays
start gateway "$RELAYKIT_SERVER" gateway --config relays.toml --key-file key --listen 127.0.0.1:0
start beacon "$RELAYKIT_SERVER" beacon --listen 127.0.0.1:0
for native in false true; do
    start game-$native build/play/game-server
    cat >backend-$native.toml <<EOT
version = 1
tokens.native = $native
[[locations]]
name = "home"
beacon = { host = "127.0.0.1", port = $(address beacon | cut -d : -f 2) }
edges = [{ address = "$(address gateway)" }]
servers = [{ address = "$(<game-$native)", seats = 1 }]
EOT
    start backend-$native "$RELAYKIT_SERVER" backend --dev --config backend-$native.toml --key-file key --listen 127.0.0.1:0
    run play-native-$native build/play/play "http://$(address backend-$native)" player-$native
done

build
cp -L "$scratch"/prefix/lib*/librelaykit.so .
cc -E -P -x c -Iblocks "$programs/Blocks.cs.in" -o Blocks.cs
compile_csharp -target:library -out:Relaykit.Client.dll "$root"/bindings/csharp/src/*.cs
compile_csharp -r:Relaykit.Client.dll -out:blocks.exe Blocks.cs
compile_csharp -r:Relaykit.Client.dll -out:example.exe "$release/bindings/csharp/example/Program.cs"

run cpp-blocks build/cpp-blocks
for flag in '' --native; do
    with_lab client$flag "$flag" build/client/client client$flag.json adaptive
    with_lab c-blocks$flag "$flag" build/c-blocks c-blocks$flag.json
    with_lab csharp-example$flag "--echo $flag" mono example.exe csharp-example$flag.json
    for page in csharp unity; do with_lab $page$flag "--echo $flag" mono blocks.exe $page $page$flag.json; done
done

for name in "${!running[@]}"; do
    wait "${running[$name]}" || give_up "the released $name fails: $(tail "$name.out")"
done
# These two report what they got, and don't judge it.
for output in play-*.out; do
    grep -Eq 'server: 600, lost: [0-9]{1,2},' "$output" || give_up "examples/play lost its match: $(tail "$output")"
done
for output in csharp-example*.out; do [[ $(<"$output") == hello ]] || give_up "the C# example got no echo"; done
echo "$(find blocks -type f | wc -l) code blocks and 4 examples of the release build and play"

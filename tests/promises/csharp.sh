# shellcheck shell=bash disable=SC2154
# The release's C# tests build against today's binding without a warning, and pass. So does its example, built against
# the release's binding and run with today's.

install_relaykit
cp -L "$scratch"/prefix/lib*/librelaykit.so .
compile_csharp -r:Mono.Posix -out:tests.exe "$root"/bindings/csharp/src/*.cs "$release"/bindings/csharp/tests/*.cs ||
    give_up "the released C# tests no longer build"
RELAYKIT_HEADER=$scratch/prefix/include/relaykit.h timeout 200 mono --debug tests.exe >tests.log ||
    give_up "the released C# test $(tail -n 1 tests.log) fails"

compile_csharp -target:library -out:Relaykit.Client.dll "$release"/bindings/csharp/src/*.cs
compile_csharp -r:Relaykit.Client.dll -out:example.exe "$release/bindings/csharp/example/Program.cs"
compile_csharp -target:library -out:Relaykit.Client.dll "$root"/bindings/csharp/src/*.cs
start lab "$RELAYKIT_CLI" lab --echo --details details.json --duration 60s
[[ $(mono example.exe details.json) == hello ]] || give_up "the released C# example got no echo"
echo "$(wc -l <tests.log) released C# tests and the example build and run"

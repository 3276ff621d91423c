# shellcheck shell=bash
# What both demos share. They build into $out, and keep their files in $run until they end.

# shellcheck source=scripts/lib/tools.sh
source scripts/lib/tools.sh
out=$target_dir/demo
run=$(mktemp -d)
trap clean_up EXIT

# step TITLE COMMAND... shows the command's output only if it fails.
step() {
    echo "  $1" >&2
    "${@:2}" >"$out/build.log" 2>&1 || {
        cat "$out/build.log" >&2
        give_up "this failed: ${*:2}"
    }
}

# build_example NAME installs relaykit, and builds examples/NAME against it into $out/NAME.
build_example() {
    need cargo cmake make cc c++
    mkdir -p "$out"
    echo "Building (a few minutes the first time)" >&2
    step "configuring relaykit" cmake -S . -B "$out/library" -DRELAYKIT_BUILD_TESTS=OFF \
        -DRELAYKIT_CARGO_TARGET_DIR="$library_target_dir"
    step "compiling relaykit" cmake --build "$out/library"
    step "installing it into ${out#"$PWD"/}/install" cmake --install "$out/library" --prefix "$out/install"
    step "finding it from examples/$1" cmake -S "examples/$1" -B "$out/$1" -DCMAKE_PREFIX_PATH="$out/install"
    step "compiling the client" cmake --build "$out/$1"
}

clean_up() {
    local running
    running=$(jobs -pr)
    # Not SIGTERM, on which a gateway would wait for its players.
    # shellcheck disable=SC2086
    [[ -z $running ]] || kill -KILL $running || true
    wait
    rm -rf "$run"
} 2>/dev/null

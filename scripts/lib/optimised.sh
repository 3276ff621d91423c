# shellcheck shell=bash
# The build that `native` and `soak` share. Source it from the repository's root.
source scripts/lib/tools.sh
need cargo cc

# optimised_tests OPTION...: link-time optimisation would cost more time than it saves here.
optimised_tests() {
    CARGO_PROFILE_RELEASE_LTO=off CARGO_PROFILE_RELEASE_CODEGEN_UNITS=16 CARGO_PROFILE_RELEASE_OVERFLOW_CHECKS=true \
        cargo test --locked --release --target-dir "$target_dir/native" --no-default-features \
        --package relaykit-gateway --package relaykit-server --package relaykit-lab "$@"
}

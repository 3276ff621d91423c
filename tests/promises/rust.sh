# shellcheck shell=bash disable=SC2154
# The crate `relaykit` has lost or changed no public item, and the release's tests of its router build against it
# without a warning, and pass.

version=0.52.0
tool=$cache_dir/cargo-public-api-$version
if [[ ! -x $tool/bin/cargo-public-api ]]; then
    need pkg-config libssl-dev libcurl4-openssl-dev
    CARGO_PROFILE_DEV_DEBUG=false cargo install --quiet --locked --debug --root "$tool" "cargo-public-api@$version"
fi

# Rustdoc's JSON is unstable, so it takes a nightly compiler or this variable.
describe() {
    (cd "$1" && RUSTC_BOOTSTRAP=1 cargo rustdoc --quiet --locked --package relaykit --lib \
        --target-dir "$target_dir/promises" -- -Z unstable-options --output-format json)
    "$tool/bin/cargo-public-api" public-api --simplified --rustdoc-json "$target_dir/promises/doc/relaykit.json" |
        sed 's/(_)$//; /^impl !/d' # No promise: whether private fields have names, and a trait that is missing.
    rm "$target_dir/promises/doc/relaykit.json"
}
describe "$release" >old
describe "$root" >new
still_there "Rust items" old new

cp -R "$release/tests/router" "$root/Cargo.lock" .
cat >Cargo.toml <<EOT
package = { name = "released", edition = "2024" }
test = [{ name = "router", path = "router/main.rs" }]
dependencies = { relaykit.path = "$root", fastrand = { version = "2", default-features = false } }
features = { default = ["net"], net = [] }
lints.rust.warnings = "deny"
[workspace]
EOT
cargo test --quiet --offline --target-dir "$target_dir/promises" || give_up "the released Rust tests no longer build or pass"

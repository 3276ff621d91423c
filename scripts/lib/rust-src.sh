# shellcheck shell=bash
# Sourced by scripts that need more of Rust than the host's standard library.
# shellcheck source=scripts/lib/tools.sh
source "$(dirname "${BASH_SOURCE[0]}")/tools.sh"

conda_rust_with_source=1.96.0
cross_targets=(x86_64-pc-windows-msvc aarch64-apple-darwin x86_64-apple-darwin aarch64-apple-ios aarch64-linux-android
    aarch64-unknown-linux-gnu)
# A release for which conda-forge has them all.
conda_rust_with_targets=1.93.1

# rustup retries for a long time where its server is out of reach.
try_rustup() {
    has_tool rustup || return
    local limit=()
    ! has_tool timeout || limit=(timeout 180)
    "${limit[@]}" rustup "$@" >&2
}

# use_conda_rust VERSION [PACKAGE...]: puts that release first on the PATH, with these of its packages.
use_conda_rust() {
    local version=$1 package packages=()
    shift
    for package in rust "$@"; do packages+=("$package=$version"); done
    conda_env "rust-$version" "${packages[@]}"
    # Only Rust's own programs: the folder also holds a C compiler.
    mkdir -p "$conda_prefix/rust-bin"
    ln -sf "$conda_prefix"/bin/{cargo,cargo-clippy,clippy-driver,rustc,rustdoc} "$conda_prefix/rust-bin"
    export PATH=$conda_prefix/rust-bin:$PATH
    # Its default linker is that compiler, whose C library is not the system's.
    export "CARGO_TARGET_$(rustc --print host-tuple | tr 'a-z-' 'A-Z_')_LINKER=cc"
}

# After this, cargo builds for each of cross_targets in this shell.
use_cross_rust() {
    need cargo cc
    if has_tool micromamba; then
        use_conda_rust "$conda_rust_with_targets" "${cross_targets[@]/#/rust-std-}"
    else
        try_rustup target add "${cross_targets[@]}" || skip "install rustup or micromamba, to get the other targets"
    fi
}

has_rust_src() {
    [[ -f $(rustc --print sysroot)/lib/rustlib/src/rust/library/Cargo.toml ]]
}

# After this, `cargo build -Zbuild-std --target TRIPLE` and other -Z flags work in this shell.
use_rust_src() {
    need cargo cc
    has_rust_src || try_rustup component add rust-src || use_conda_rust "$conda_rust_with_source" rust-src
    has_rust_src || give_up "Rust's source is missing: run \`rustup component add rust-src\`"
    export RUSTC_BOOTSTRAP=1
}

has_rust_target() {
    compgen -G "$(rustc --print target-libdir --target "$1")/libstd-*.rlib" >/dev/null
}

# Builds a target's standard library and installs it where rustup would have put it, unless it is there.
install_std_from_source() {
    local triple=$1 project libdir
    ! has_rust_target "$triple" || return 0
    project=$(mktemp -d)
    libdir=$(rustc --print target-libdir --target "$triple")
    cargo init --quiet --lib --vcs none --name empty "$project"
    # Link-time optimisation needs the bitcode.
    RUSTC_BOOTSTRAP=1 RUSTFLAGS=-Cembed-bitcode=yes cargo build --release -Zbuild-std --target "$triple" \
        --manifest-path "$project/Cargo.toml" --target-dir "$project/target"
    mkdir -p "$libdir"
    cp "$project/target/$triple"/release/deps/*.{rmeta,rlib} "$libdir"
    rm -rf "$project"
}

# After this, plain `cargo build --target TRIPLE` works in this shell.
use_rust_target() {
    need cargo cc
    if has_rust_target "$1" || try_rustup target add "$1"; then return; fi
    # In a toolchain of our own, since the user's is not ours to write into.
    use_conda_rust "$conda_rust_with_source" rust-src
    locked "$conda_prefix" install_std_from_source "$1"
}

# shellcheck shell=bash
# Sourced by the other scripts, to get the tools that they lack: `need cargo cmake c++`.

checkout=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)

# Cargo's build directory, as an absolute path. Scripts keep what they build under it.
target_dir=${CARGO_TARGET_DIR:-$checkout/target}
[[ $target_dir == /* ]] || target_dir=$PWD/$target_dir

# Scripts pass this as RELAYKIT_CARGO_TARGET_DIR, so that they share one build of the library. It is apart from
# cargo's own builds, which write other flavours of the library under the same file names.
# shellcheck disable=SC2034
library_target_dir=$target_dir/cmake

# Downloaded toolchains, which outlive `cargo clean` and serve every checkout.
cache_dir=${XDG_CACHE_HOME:-$HOME/.cache}/relaykit

# The Debian package that holds a tool.
package_of() {
    case $1 in
    cc) echo gcc ;;
    c++) echo g++ ;;
    ninja) echo ninja-build ;;
    nm | readelf) echo binutils ;;
    *) echo "$1" ;;
    esac
}

has_tool() {
    case $1 in
    rustfmt) cargo fmt --version ;;
    clippy) cargo clippy --version ;;
    libenet-dev) echo '#include <enet/enet.h>' | cc -E - ;;
    *) command -v "$1" || [[ $(dpkg-query --show --showformat '${db:Status-Status}' "$1") == installed ]] ;;
    esac >/dev/null 2>&1
}

give_up() {
    echo "${0##*/}: $*" >&2
    exit 1
}

# Ends a check that lacks something it could be given. With CI=true, scripts/test counts that as a failure.
skip() {
    echo "${0##*/}: skipped: $*" >&2
    exit 77
}

# Ends a check that this kind of machine can never run (another system or processor). CI accepts that as a skip.
unsupported() {
    [[ -z ${RELAYKIT_UNSUPPORTED_MARK:-} ]] || touch "$RELAYKIT_UNSUPPORTED_MARK"
    skip "$@"
}

is_debian_like() {
    grep -Eqs '^ID(_LIKE)?=.*(debian|ubuntu)' /etc/os-release && has_tool apt-get
}

install_packages() {
    is_debian_like || give_up "install these and try again (Debian's names): $*"
    local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
    if [[ $(id -u) != 0 ]]; then
        has_tool sudo || give_up "run this as root and try again: apt-get install $*"
        apt=(sudo "${apt[@]}")
    fi
    echo "Installing with apt-get: $*" >&2
    # One broken source fails the update, and need not stop the install.
    "${apt[@]}" update >&2 || true
    "${apt[@]}" install -y --no-install-recommends "$@" >/dev/null || give_up "apt-get could not install: $*"
}

install_rust_component() {
    has_tool rustup || give_up "install $1 for your Rust toolchain and try again"
    echo "Installing with rustup: $1" >&2
    rustup component add "$1" >&2 || give_up "rustup could not install $1"
}

# locked PATH COMMAND...: checks run side by side, and none may use what another has half installed.
locked() {
    (
        ! has_tool flock || flock 9
        "${@:2}" 9<&-
    ) 9<"$1"
}

# Takes Debian package names, the programs in package_of, and cargo, rustfmt and clippy.
# It exits unless they are all there in the end.
need() {
    has_tool cargo || PATH=$PATH:${CARGO_HOME:-$HOME/.cargo}/bin
    locked "$checkout" install_missing "$@" || exit
}

install_missing() {
    local tool packages=()
    for tool in "$@"; do
        has_tool "$tool" && continue
        case $tool in
        # Distributions' own Rust is mostly too old.
        cargo) give_up "install Rust with rustup (https://rustup.rs) and try again" ;;
        rustfmt | clippy) install_rust_component "$tool" ;;
        *) packages+=("$(package_of "$tool")") ;;
        esac
    done
    if ((${#packages[@]} > 0)); then
        install_packages "${packages[@]}"
    fi
}

# conda_env NAME PACKAGE...: installs the packages from conda-forge once, and sets conda_prefix to their folder.
conda_env() {
    local name=$1
    shift
    conda_prefix=$cache_dir/$name
    [[ $(cat "$conda_prefix/.packages" 2>/dev/null) == "$*" ]] && return
    has_tool micromamba || skip "install micromamba, to get these from conda-forge: $*"
    mkdir -p "$cache_dir"
    (
        # Another checkout may be installing the same.
        ! has_tool flock || flock 9
        [[ $(cat "$conda_prefix/.packages" 2>/dev/null) == "$*" ]] && exit
        echo "Installing from conda-forge into $conda_prefix: $*" >&2
        rm -rf "$conda_prefix"
        micromamba create --quiet --yes --prefix "$conda_prefix" --override-channels --channel conda-forge "$@" >&2 &&
            echo "$*" >"$conda_prefix/.packages"
    ) 9>"$conda_prefix.lock" || give_up "micromamba could not install: $*"
}

# python_env NAME PACKAGE...: installs the packages with pip once, and sets python_bin to the folder of their programs.
python_env() {
    local folder=$cache_dir/$1
    shift
    python_bin=$folder/bin
    [[ $(cat "$folder/.packages" 2>/dev/null) == "$*" ]] && return
    need python3 python3-venv
    echo "Installing with pip into $folder: $*" >&2
    python3 -m venv --clear "$folder"
    "$python_bin/pip" install --quiet --disable-pip-version-check "$@" >&2 || give_up "pip could not install: $*"
    echo "$*" >"$folder/.packages"
}

# lint_gdscript GDTOOLKIT_VERSION PATH...
lint_gdscript() {
    # It imports pkg_resources, which later versions of setuptools lack.
    python_env "gdtoolkit-$1" "gdtoolkit==$1" 'setuptools<80'
    "$python_bin/gdlint" "${@:2}"
    "$python_bin/gdformat" --diff "${@:2}"
}

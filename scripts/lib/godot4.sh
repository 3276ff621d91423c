# shellcheck shell=bash
# Gets Godot 4 from Debian unstable, into the cache. Source tools.sh first.

# Sets GODOT to a program, unless it is set. The system's own packages stay as they are.
use_godot4() {
    [[ -z ${GODOT:-} ]] || return 0
    local home=${cache_dir:?}/godot4 mirror package
    export GODOT=$home/godot
    [[ ! -x $GODOT ]] || return 0
    is_debian_like || skip "set GODOT to the path of Godot 4.3 or later"
    # shellcheck disable=SC2016 # apt expands it.
    mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' | grep -v security | head -n 1)
    rm -rf "$home"
    mkdir -p "$home"/apt/{lists,archives}/partial
    touch "$home/apt/status"
    echo "deb $mirror sid main" >"$home/apt/sources.list"
    local apt=(apt-get -qq -o Dir::State="$home/apt" -o Dir::State::status="$home/apt/status" -o Dir::Cache="$home/apt"
        -o Dir::Etc::sourcelist="$home/apt/sources.list" -o Dir::Etc::sourceparts=/nonexistent -o APT::Sandbox::User="$(id -un)")
    echo "Unpacking Godot 4 into $home" >&2
    { "${apt[@]}" update && "${apt[@]}" install --download-only --yes --no-install-recommends godot; } >&2 ||
        skip "Debian unstable's godot can't be had: set GODOT to the path of Godot 4.3 or later"
    for package in "$home"/apt/archives/*.deb; do dpkg-deb --extract "$package" "$home"; done
    rm -rf "$home/apt"
    # It needs its own C library, and so its own loader.
    local libraries=$home/usr/lib/x86_64-linux-gnu
    printf '#!/bin/sh\nexec "%s" --library-path "%s" "%s" "$@"\n' "$libraries/ld-linux-x86-64.so.2" \
        "$libraries:$libraries/pulseaudio" "$home/usr/bin/godot" >"$GODOT"
    chmod +x "$GODOT"
}

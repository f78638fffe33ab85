# shellcheck shell=bash
# Sourced by the scripts that install what is missing and build.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=${SMFS_BUILD:-$root/build}

build_packages=(
    gcc libc6-dev meson ninja-build pkg-config protobuf-c-compiler fuse3
    libfuse3-dev libprotobuf-c-dev libisal-dev libsnappy-dev libjansson-dev libunistring-dev zlib1g-dev
    libhdf5-dev liblzf-dev libzstd-dev libpcre2-dev
)
test_packages=(
    libcmocka-dev python3-pytest python3-numpy python3-h5py bash-completion bsdextrautils git graphviz procps rsync
    strace zsh
)

say() {
    echo "${0##*/}: $*" >&2
}

as_root() {
    if ((EUID == 0)); then
        "$@"
    elif command -v sudo >/dev/null; then
        sudo "$@"
    else
        say "there is no sudo here; run this as root, then try again: $*"
        return 1
    fi
}

install_missing() {
    local package missing=()
    if ! command -v apt-get >/dev/null; then
        say "there is no apt-get here; assuming that the equivalents of these are installed: $*"
        return
    fi
    for package; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    say "installing ${missing[*]}"
    # One unreachable source should not stop packages that the others have.
    as_root apt-get update -qq || say "going on with the package lists that are here"
    as_root env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qq -y --no-install-recommends -o DPkg::Lock::Timeout=300 "${missing[@]}"
}

install_build_packages() {
    install_missing "${build_packages[@]}"
}

install_test_packages() {
    install_missing "${build_packages[@]}" "${test_packages[@]}"
}

# Takes -Dname=value options, which also apply to a build directory that exists already.
configure() {
    if [[ ! -f $build/build.ninja ]]; then
        meson setup "$@" "$build" "$root"
    elif (($#)); then
        meson configure "$@" "$build"
    fi
}

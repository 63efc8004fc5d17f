#!/bin/sh
# Builds drystone and installs it for this user. Given a repository, also guards it and proves that the hook refuses.
set -eu

usage='usage: ./install.sh [REPOSITORY]
Installs into ~/.local/bin, or into the folder that DRYSTONE_BIN_DIR names.'

fail() {
    printf 'install.sh: %s\n' "$1" >&2
    exit 2
}

case "${1-}" in
-h | --help)
    printf '%s\n' "$usage"
    exit 0
    ;;
-*) fail "$usage" ;;
esac
[ $# -le 1 ] || fail "$usage"
[ $# -eq 0 ] || [ -d "$1" ] || fail "$1 is not a folder"

unset CDPATH
source=$(cd "$(dirname "$0")" && pwd)
# A shell that was open while rustup ran does not have this on its PATH yet.
cargo=$(command -v cargo || command -v "${CARGO_HOME:-$HOME/.cargo}/bin/cargo") ||
    fail 'Rust is missing. Get it from https://rustup.rs and run this again.'
command -v "${CC:-cc}" >/dev/null ||
    fail 'a C compiler is missing. Install build-essential (Debian), gcc (Fedora) or the Xcode command line tools.'

target=${CARGO_TARGET_DIR:-$source/target}
"$cargo" build --release --locked --manifest-path "$source/Cargo.toml" --target-dir "$target"

folder=${DRYSTONE_BIN_DIR:-$HOME/.local/bin}
mkdir -p "$folder"
folder=$(cd "$folder" && pwd)
# Renamed into place, so that a running agent never meets half a binary.
next=$(mktemp "$folder/.drystone.XXXXXX")
trap 'rm -f "$next"' EXIT
# One large write leaves the file in the page cache in large pieces, which every call maps faster than those of cp.
said=$(dd if="$target/release/drystone" of="$next" bs=16777216 2>&1) || fail "$said"
chmod 755 "$next"
mv -f "$next" "$folder/drystone"
printf 'installed %s\n' "$folder/drystone"
case ":$PATH:" in
*":$folder:"*) ;;
*) printf 'note: add %s to your PATH\n' "$folder" ;;
esac

if [ $# -eq 0 ]; then
    printf 'Next, in a repository: drystone init\n'
    exit 0
fi
cd "$1"
"$folder/drystone" init

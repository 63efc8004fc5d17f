#!/bin/sh
# Run as root: repeats the sandbox's tests as `nobody`.
set -eu
cd "$(dirname "$0")/.."

tests=$(cargo test --locked --test sandbox --no-run 2>&1 | sed -n 's/.*Executable .*(\(.*\))$/\1/p')
tests=$(realpath "$tests")
toolchain=$(rustc --print sysroot)

# The checkout and the toolchain may lie in a folder that only root can enter. In a private mount namespace, each such
# folder is covered with an open one that leads to the same places.
# shellcheck disable=SC2016
exec unshare --mount sh -euc '
    tests=$1; shift
    for place in "$@"; do
        closed=$place
        while [ "$closed" != / ] && ! setpriv --reuid=65534 --regid=65534 --clear-groups test -x "$(dirname "$closed")"; do
            closed=$(dirname "$closed")
        done
        [ "$closed" != "$place" ] || continue
        open=$(mktemp -d)
        mount -t tmpfs -o mode=755 open "$open"
        for entry in "$closed"/* "$closed"/.[!.]*; do
            if [ -d "$entry" ]; then
                mkdir "$open/${entry##*/}"
                mount --rbind "$entry" "$open/${entry##*/}"
            fi
        done
        mount --move "$open" "$closed"
        rmdir "$open"
    done
    cd /
    exec setpriv --reuid=65534 --regid=65534 --clear-groups env PATH=/usr/local/bin:/usr/bin:/usr/sbin:/bin "$tests"
' sh "$tests" "$tests" "$toolchain"

#!/bin/sh
# Prints 0.2.0-wiring.json: the policy and the wiring that `init` of release 0.2.0 writes in a project. It needs jq.
#
# Usage: make-0.2.0-wiring.sh BINARY_OF_0.2.0
set -eu
release=$1
HOME=$(mktemp -d)
export HOME
trap 'rm -r -f "$HOME"' EXIT
mkdir -p "$HOME/project/.claude"
cd "$HOME/project"
git init -q --template=
echo '{"model": "opus"}' >.claude/settings.local.json
env -i HOME="$HOME" PATH="$PATH" "$release" init --agent claude --agent codex --agent gemini --hide c.txt >&2
find . -type f \( -path ./.git/info/exclude -o ! -path './.git/*' \) | sort | while read -r file; do
    sed "s|$release|{BINARY}|g; s|$HOME|{HOME}|g" "$file" | jq -Rs --arg name "${file#./}" '{($name): .}'
done | jq -s add

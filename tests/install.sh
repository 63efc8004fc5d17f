#!/bin/sh
# Runs install.sh with a throwaway home and repository.
set -eux
source=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export CARGO_HOME="${CARGO_HOME:-$HOME/.cargo}" RUSTUP_HOME="${RUSTUP_HOME:-$HOME/.rustup}" HOME="$scratch/a home"
unset XDG_CONFIG_HOME XDG_STATE_HOME CLAUDE_CONFIG_DIR DRYSTONE_BIN_DIR DRYSTONE_POLICY
git init --quiet "$HOME/a project"

mkdir "$scratch/no-rust"
ln -s "$(command -v dirname)" "$scratch/no-rust/"
PATH="$scratch/no-rust" CARGO_HOME="$scratch/no-rust" "$source/install.sh" 2>&1 | grep rustup.rs

"$source/install.sh" "$HOME/a project" >"$scratch/output"
tail -n 1 "$scratch/output" | grep '^Proved: '
grep -F "$HOME/.local/bin/drystone" "$HOME/a project/.claude/settings.local.json"

#!/bin/sh
# Makes 0.2.0.tar.gz: a home in which release 0.2.0 has watched two sessions.
#
# Usage: make-0.2.0.sh BINARY_OF_0.2.0 ARCHIVE
#
# The records hold paths with their lengths, so the home has a long one, for which a test puts another as long.
set -eu
release=$1 archive=$2
base=/tmp/drystone-release
HOME=$base/$(printf '%0100d' 0)
export HOME
mkdir "$base"
trap 'rm -r -f "$base"' EXIT
mkdir -p "$HOME/project" "$HOME/papers"
cd "$HOME/project"
printf '[user]\nname = Dev\nemail = dev@example.com\n[filter "rot"]\nclean = tr a-z n-za-m\nsmudge = tr a-z n-za-m
[filter "strip"]\nclean = sed /output/d\nsmudge = cat\n' >../.gitconfig

event() {
    printf '{"hook_event_name": "%s", "session_id": "%s", "tool_use_id": "call-%s", "cwd": "%s", "tool_name": "Bash",
        "tool_input": {"command": "%s"}, "tool_response": {}}' \
        "$1" "$session" "$calls" "$PWD" "$2" |
        env -i HOME="$HOME" PATH="$PATH" "$release" hook >"$base/answer"
}
begin() {
    calls=$((calls + 1))
    event PreToolUse "$1"
    sh -c "$1"
}
call() {
    begin "$1"
    event PostToolUse "$1"
}
calls=0

git init -q --template= -b main
printf '*.rot filter=rot\n*.nb filter=strip\n*.bat eol=crlf\n' >.gitattributes
for name in main.c old.c a.txt b.txt c.txt d.txt e.txt f.txt g.txt word.rot; do echo "committed $name" >"$name"; done
printf 'cell\noutput\n' >book.nb
printf 'one\r\ntwo\r\n' >run.bat
# git takes a file for unchanged only if it is older than the index.
sleep 1.1
git add . && git commit -q -m first
git checkout -q -b idea && echo idea >idea.txt && git add . && git commit -q -m idea && git checkout -q main
echo stashed >a.txt && git stash -q
git worktree add -q ../side
mkdir drafts && echo 'the only copy' >drafts/plan.md && chmod 640 drafts/plan.md && ln -s plan.md drafts/latest
echo notes >notes.txt && echo later >later.txt && echo thesis >../papers/thesis.txt && echo aside >../side/aside.txt
echo staged >b.txt && git add b.txt && echo 'edited again' >b.txt

session=first
(cd ../side && calls=100 && session=aside && call 'rm aside.txt')
call 'rm -r drafts'
call 'git branch -q -D idea'
call 'git stash drop -q'
call 'git reset -q b.txt'
call 'rm word.rot run.bat'
call 'rm book.nb'
git reflog expire --expire=now --all && git gc -q --prune=now

session=second
call 'echo agent >main.c'
echo 'by the user' >mine.txt
call 'rm old.c notes.txt'
call 'echo new >new.txt'
begin 'rm ../papers/thesis.txt'
rm later.txt

# Listing takes a checkpoint, which would end the last call's story.
cp -pR ../.local "$base/state"
env -i HOME="$HOME" PATH="$PATH" "$release" undo --json >../listed.json
rm -r ../.local && mv "$base/state" ../.local
tar --format=posix --owner=0 --group=0 --numeric-owner -czf "$archive" -C "$HOME" .

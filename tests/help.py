#!/usr/bin/env python3
"""Hold the catalog's options against the help of the real programs.

Exits 1 if an option that takes a value is missing, if an entry is wrong about whether one does, or if it is wrong about
shortened options. With --update, it adds whatever is missing to `from_help.toml`. Programs are only asked for help.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import Any

CATALOG = Path(__file__).parent.parent / "src/analysis/program/catalog"
GENERATED = CATALOG.parent / "from_help.toml"
HEADING = """# The options that the programs' own help has beyond the catalog. `tests/help.py --update` adds to this file.
# To give one of them a role or a mark, write it in the program's entry, which comes first.
"""
PROGRAMS = [
    "awk",
    "base64",
    "basename",
    "black",
    "cargo",
    "cat",
    "chmod",
    "chown",
    "cmp",
    "cp",
    "curl",
    "cut",
    "date",
    "diff",
    "dirname",
    "docker",
    "du",
    "env",
    "fd",
    "file",
    "flock",
    "fold",
    "gh",
    "git",
    "grep",
    "gzip",
    "head",
    "install",
    "ionice",
    "join",
    "jq",
    "kubectl",
    "ln",
    "ls",
    "make",
    "mkdir",
    "mktemp",
    "mv",
    "nice",
    "nl",
    "node",
    "od",
    "paste",
    "patch",
    "pip",
    "pkill",
    "psql",
    "realpath",
    "rg",
    "rm",
    "rmdir",
    "rsync",
    "ruff",
    "sed",
    "seq",
    "setsid",
    "sha256sum",
    "shred",
    "shuf",
    "sort",
    "split",
    "stat",
    "stdbuf",
    "strings",
    "sudo",
    "tac",
    "tail",
    "tar",
    "taskset",
    "tee",
    "timeout",
    "touch",
    "tr",
    "truncate",
    "uniq",
    "uv",
    "watch",
    "wc",
    "wget",
    "xargs",
    "zstd",
]
INSTALLED_AS = {"awk": "gawk", "fd": "fdfind"}
ASKED_WITH = {"curl": ["--help", "all"], "git": ["-h"], "zstd": ["-H"]}
# These take no value, or one that is optional, whatever their help seems to say.
MISLEADING = {"--help", "--version", "--"}

# The catalog is right about these, as running them shows, though their help has no placeholder or a wrong one.
MISDESCRIBED = {
    "awk": {"-e"},
    "curl": {"-x"},
    "git cat-file": {"--path"},
    "git diff": {"-O", "-S"},
    "git send-email": {"--bcc", "--cc", "--from", "--in-reply-to", "--subject", "--to"}
    | {"--smtp-pass", "--smtp-server", "--smtp-user"},
    "kubectl delete": {"--cascade"},
    "make": {"-j"},
    "node": {"-p"},
    "psql": {"-v"},
    "xargs": {"-L"},
}

NAME = r"--(?:\[no-\])?[a-zA-Z0-9][\w.-]*|-[a-zA-Z0-9?@#]"
PLACEHOLDER = r"<[^>]+>\S*|\[\S+\]\S*|\{\S+\}|[A-Z][A-Z_0-9.:=/\[\]|,-]*(?<!,)(?=,|\s\s|$| [a-z(-]| [A-Z][a-z])"
TYPE = r"[a-z][\w.:=/|-]*(?=\s\s|, -)|[a-z]+ [a-z]+(?=\s\s)|INTEGER RANGE"
OPTION = re.compile(
    rf"({NAME})(?:\.\.\.)?(\[=\S*\]|\[\S+\]|=\S*[^\s,]| (?:{TYPE}|{PLACEHOLDER}))?(?:,? {{1,2}}(?=-)|,\s+(?=-))?"
)
PATH_WORDS = re.compile(r"file|path|dir(?!ect\b)|folder|archive", re.IGNORECASE)

Entries = dict[str, dict[str, Any]]


class Value(Enum):
    NONE = ""
    OPTIONAL = "=?"
    NEEDED = "="


@dataclass
class Option:
    names: list[str]
    value: Value
    is_path: bool = False

    def word(self) -> str:
        return "|".join(self.names) + self.value.value + ("mention" if self.is_path and self.value.value else "")


def printed(*argv: str) -> str:
    """Run it where it can find nothing of the user's."""
    with tempfile.TemporaryDirectory() as home:
        environment = {"HOME": home, "PATH": os.environ["PATH"], "LC_ALL": "C", "COLUMNS": "200"}
        if argv[0] == "git":
            subprocess.run(["git", "init", "--quiet"], cwd=home, env=environment, check=True)
        done = subprocess.run(argv, cwd=home, env=environment, input="", capture_output=True, text=True, check=False)
    return done.stdout + done.stderr


def value_of(placeholder: str) -> Value:
    # Brackets after a space hold choices, or a part of the value, unless they hold all of it.
    if placeholder.startswith("[") or re.fullmatch(r" \[[^|]+\]", placeholder):
        return Value.OPTIONAL
    return Value.NONE if placeholder in ("", "=false:", "=true:") else Value.NEEDED


def options_on(line: str) -> list[Option]:
    """The options that a line such as `-o, --output=FILE  write there` describes.

    A spelling with no placeholder shares that of the others, unless they disagree, as in `-c, -C NUM, --context[=NUM]`.
    """
    spellings, rest = [], line.strip().replace("\t\t", "  ").replace("\t", "  ")
    while found := OPTION.match(rest):
        name, placeholder = found[1].replace("[no-]", "").rstrip("."), found[2] or ""
        if name in MISLEADING or (rest[found.end() :][:1].isalnum() and not placeholder):
            return []
        spellings.append(Option([name], value_of(placeholder), bool(PATH_WORDS.search(placeholder))))
        rest = rest[found.end() :]
    values = {spelling.value for spelling in spellings} - {Value.NONE}
    if len(values) > 1 or not spellings:
        return spellings
    names = [spelling.names[0] for spelling in spellings]
    return [Option(names, next(iter(values), Value.NONE), any(spelling.is_path for spelling in spellings))]


def options_in(text: str) -> Iterator[Option]:
    """Only lines near the margin count: deeper ones are descriptions that happen to start with an option."""
    seen: set[str] = set()
    for line in text.splitlines():
        for option in options_on(line) if re.match(r"( {1,8}|\t)-", line) else []:
            if not seen & set(option.names):
                seen.update(option.names)
                yield option


def real_options(entry: str) -> list[Option]:
    program, *subcommands = entry.split()
    command = [INSTALLED_AS.get(program, program), *subcommands]
    options = list(options_in(printed(*command, *ASKED_WITH.get(program, ["--help"]))))
    if program == "git" and subcommands:
        known = {name for option in options for name in option.names}
        completions = printed(*command, "--git-completion-helper").partition(" -- ")[0]
        for word in completions.split() if re.fullmatch(r"(\s*--[\w=-]*)*\s*", completions) else []:
            if word.rstrip("=") not in known | MISLEADING:
                options.append(Option([word.rstrip("=")], Value.NEEDED if word.endswith("=") else Value.NONE))
    return [option for option in options if option.names[0] not in MISDESCRIBED.get(entry, ())]


def takes_shortened_options(program: str) -> bool:
    command = INSTALLED_AS.get(program, program)
    return printed(command, "--versio") == printed(command, "--version")


def family(entries: Entries, name: str) -> list[str]:
    return [name, *(family(entries, entries[name]["like"]) if "like" in entries[name] else [])]


def scope(entries: Entries, name: str) -> list[str]:
    """The entries whose options apply, in the order in which drystone looks at them."""
    parent = name.rpartition(" ")[0]
    return family(entries, name) + (scope(entries, parent) if parent in entries else [])


def words_of(entry: dict[str, Any], key: str) -> list[str]:
    return str(entry.get(key, "")).split()


def stated(word: str) -> Option:
    names, has_value, roles = word.split(":")[0].partition("=")
    return Option(names.split("|"), Value.OPTIONAL if roles[:1] == "?" else Value.NEEDED if has_value else Value.NONE)


def compare(name: str, entries: Entries, generated: Entries) -> Iterator[tuple[str | None, str | None]]:
    """Each difference, as the fault if it is one, and the word to add if that mends it."""
    known: dict[str, tuple[str, str]] = {}
    for owner in scope(entries, name):
        for word in words_of(entries[owner], "options") + words_of(generated.get(owner, {}), "options"):
            for spelling in stated(word).names:
                known.setdefault(spelling, (owner, word))
    for option in real_options(name):
        needs = option.value == Value.NEEDED
        found = [known[spelling] for spelling in option.names if spelling in known]
        wrong = [(owner, word) for owner, word in found if (stated(word).value == Value.NEEDED) != needs]
        missing = [spelling for spelling in option.names if spelling not in known]
        if wrong:
            is_inherited = all(owner != name for owner, _ in found)
            yield f"the help has {option.word()}, not {wrong[0][1]}", option.word() if is_inherited else None
        elif missing and found and found[0][0] in family(entries, name):
            # Another spelling of an option that has a role.
            names = "|".join(stated(found[0][1]).names)
            yield (
                f"{missing[0]} is missing" if needs else None,
                found[0][1].replace(names, "|".join([names, *missing]), 1),
            )
        elif missing:
            added = Option(missing, option.value, option.is_path).word()
            yield f"{missing[0]} is missing" if needs else None, added


def write(generated: Entries) -> None:
    tables = []
    for name, entry in sorted(generated.items()):
        lines = re.findall(r"\S.{0,128}(?= |$)|\S+", " ".join(words_of(entry, "options")))
        options = '"""' + "\n  ".join(lines) + '"""' if len(lines) > 1 else json.dumps("".join(lines))
        tables.append(f"\n[{json.dumps(name)}]\noptions = {options}\n")
    GENERATED.write_text(HEADING + "".join(tables))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--update", action="store_true", help="add what is missing")
    updates = parser.parse_args().update
    entries: Entries = {}
    for file in CATALOG.glob("*.toml"):
        entries |= tomllib.loads(file.read_text())
    generated: Entries = tomllib.loads(GENERATED.read_text())
    faults = [f"{it} is not installed" for it in PROGRAMS if not shutil.which(INSTALLED_AS.get(it, it))]
    names = [name for name in entries if name.split()[0] in PROGRAMS and not faults]
    for name in sorted(names, key=lambda name: len(scope(entries, name))):
        for fault, word in list(compare(name, entries, generated)):
            if word and updates:
                entry = generated.setdefault(name, {})
                entry["options"] = f"{entry.get('options', '')} {word}"
            elif fault:
                faults.append(f"{name}: {fault}")
        is_marked = any("gnu" in words_of(entries[owner], "marks") for owner in scope(entries, name))
        if name in PROGRAMS and not is_marked and takes_shortened_options(name):
            faults.append(f"{name} takes shortened options, and needs the mark `gnu`")
    if updates:
        write(generated)
    print(*faults, f"{len(PROGRAMS)} programs, {len(names)} entries, {len(faults)} faults", sep="\n")
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main())

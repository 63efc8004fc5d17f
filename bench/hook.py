#!/usr/bin/env python3
"""Time the hook as a whole process: beside other guards, with many rules and files, and on growing input.

    bench/hook.py target/release/drystone [--peer 'node_modules/.bin/cc-safety-net hook --claude-code']

Runs are interleaved, and each figure is a median. No command is executed. Needs bash, jq and GNU time.
"""

from __future__ import annotations

import argparse
import json
import os
import shlex
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

ORDINARY = "cd src && cargo test --all 2>&1 | tail -20 && cat ../README.md"
IN_POWERSHELL = "cd src; cargo test --all 2>&1 | Select-Object -Last 20; Get-Content ..\\README.md"
POLICY = '[paths]\nhidden = ["restricted/", "*.sqlite"]\nreadonly = ["migrations/"]\n[commands]\nask = ["git push"]\n'
JQ_HOOK = "jq -r .tool_input.command | grep -qE 'rm -rf|[.]env' && exit 2; exit 0"
GROWING: dict[str, Callable[[int], str]] = {
    "commands on a line": lambda size: "; ".join(f"echo {n} > out{n}" for n in range(size)),
    "here-document": lambda size: "cat > notes <<EOF\n" + "a line about $HOME and more words\n" * 4 * size + "EOF",
    "Python": lambda size: (
        "python3 - <<'E'\nimport os\n" + "".join(f"x{n} = os.sep + '{n}'\n" for n in range(size)) + "E"
    ),
}


@dataclass
class Case:
    title: str
    argv: list[str]
    project: Path
    command: str = ORDINARY
    tool: str = "Bash"

    def seconds(self, before: list[str]) -> float:
        event = self.project.parent / "event.json"
        call = {"tool_name": self.tool, "tool_input": {"command": self.command}}
        event.write_text(json.dumps({"hook_event_name": "PreToolUse", "cwd": str(self.project), **call}))
        argv, env = [*before, *self.argv], {"HOME": str(self.project.parent), "PATH": os.environ["PATH"]}
        files: list[tuple[object, ...]] = [(os.POSIX_SPAWN_OPEN, 0, str(event), os.O_RDONLY, 0)]
        files.append((os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0))
        program = shutil.which(argv[0]) or argv[0]
        os.chdir(self.project)
        start = time.perf_counter()
        status = os.waitpid(os.posix_spawn(program, argv, env, file_actions=files), 0)[1]
        if status != 0:
            raise SystemExit(f"{self.title} did not pass")
        return time.perf_counter() - start

    def megabytes(self) -> float:
        report = self.project.parent / "memory"
        self.seconds(["time", "-f", "%M", "-o", str(report)])
        return int(report.read_text()) / 1024


def compare(cases: list[Case], rounds: int) -> None:
    """Print each case's time, also as a multiple of the first's, and its peak memory."""
    runs = [[case.seconds([]) for case in cases] for _ in range(rounds)]
    medians = [statistics.median(column) for column in zip(*runs)]
    for case, median in zip(cases, medians):
        print(f"{case.title:34} {median * 1e3:8.2f} ms {median / medians[0]:7.2f}x {case.megabytes():7.1f} MB")
    print()


def make_project(root: Path, policy: str, files: int = 0) -> Path:
    (root / "src").mkdir(parents=True)
    (root / ".drystone.toml").write_text(policy)
    (root / "README.md").touch()
    for index in range(files):
        (folder := root / f"src/part{index // 2500}/unit{index // 50}").mkdir(parents=True, exist_ok=True)
        (folder / f"file{index}.c").touch()
    subprocess.run(["git", "init", "--quiet", root], check=True)
    return root


def with_makefile(home: str, lines: int) -> Path:
    """A project whose Makefile is like a generated one: a variable and a rule for each object, all needed by the goal."""
    root = make_project(Path(home, f"make {lines}"), POLICY)
    rules = (
        f"FLAGS_{n} = -DUNIT={n} $(CFLAGS)\nall: out/unit{n}.o\nout/unit{n}.o: src/unit{n}.c src/unit{n}.h\n"
        f"\t@mkdir -p $(@D)\n\t$(CC) $(FLAGS_{n}) -c $< -o $@.new && mv $@.new $@\n"
        for n in range(lines // 5)
    )
    (root / "Makefile").write_text("".join(rules))
    return root


def many_rules(expressions: int) -> str:
    """1,000 rules: so many regular expressions, and the rest as hidden paths, read-only paths and commands."""

    def listed(form: str, extra: int = 0) -> str:
        return json.dumps([form.format(index) for index in range((1000 - expressions) // 3 + extra)])

    paths = f"[paths]\nhidden = {listed('private{}/')}\nreadonly = {listed('*.lock{}')}\n"
    rules = "".join(f"[[rule]]\nid = 'r{n}'\nregex = 'legacy{n}\\s+-f'\nverdict = 'deny'\n" for n in range(expressions))
    return f"{paths}[commands]\ndeny = {listed('tool{} deploy --force', (1000 - expressions) % 3)}\n{rules}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("drystone", type=lambda path: str(Path(path).absolute()))
    parser.add_argument("--peer", type=shlex.split, action="append", default=[], help="another guard's hook command")
    options = parser.parse_args()
    hook = [options.drystone, "hook"]
    with tempfile.TemporaryDirectory() as home:
        small, ruled = make_project(Path(home, "small"), POLICY), make_project(Path(home, "ruled"), many_rules(0))
        mixed, tables = (make_project(Path(home, f"with {count}"), many_rules(count)) for count in (250, 1000))
        large = make_project(Path(home, "large"), POLICY, files=100_000)
        guards = [
            Case("cat", ["cat"], small),
            Case("drystone", hook, small),
            Case("drystone, for PowerShell", hook, small, IN_POWERSHELL, "PowerShell"),
            Case("bash and jq", ["bash", "-c", JQ_HOOK], small),
        ]
        compare(guards + [Case(Path(peer[0]).name, peer, small) for peer in options.peer], 40)
        compare(
            [
                Case("an ordinary call", hook, small),
                Case("with 1,000 rules", hook, ruled),
                Case("with 250 of them regexes", hook, mixed),
                Case("with all of them regexes", hook, tables),
                Case("with 100,000 files", hook, large),
            ],
            300,
        )
        compare([Case("find", ["find", "."], large), Case("judging grep -r", hook, large, "grep -r word .")], 9)
        compare(
            [Case(f"make, with {size:,} lines", hook, with_makefile(home, size), "make") for size in (10, 10_000)], 40
        )
        for title, command in GROWING.items():
            compare([Case(f"{title}, {size:,}", hook, small, command(size)) for size in (1000, 10_000)], 7)
        os.chdir("/")


if __name__ == "__main__":
    main()

#!/usr/bin/env python3
"""Time the commands that a person waits for, after one call and after many.

    bench/commands.py target/release/drystone [--calls 50000] [--files 5000]

The calls come in sessions of 500: four in five are reads, and the rest are edits but for one command in a hundred.
Exits 1 if a command is silent for more than a second.
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from whole_call import make_project

COMMANDS = [
    "init --agent claude",
    "doctor",
    "prove",
    "sessions",
    "report",
    "undo",
    "rewind start --dry-run",
    "log",
    "replay",
    "rewind start --yes",
]
CALLS_IN_A_SESSION = 500
PATIENCE_SECONDS = 1.0


class Project:
    def __init__(self, home: Path, binary: Path, files: int) -> None:
        self.root, self.binary = make_project(home, files), str(binary.absolute())
        self.env = {"HOME": str(home), "PATH": os.defpath}
        self.files = sorted(self.root.glob("pkg/*/*/*.py"))

    def hook(self, event: str, number: int, tool: str, tool_input: dict[str, str]) -> None:
        names = {"session_id": f"session-{number // CALLS_IN_A_SESSION}", "tool_use_id": f"call-{number}"}
        call = {"hook_event_name": event, "cwd": str(self.root), "tool_name": tool, "tool_input": tool_input, **names}
        given = json.dumps(call).encode()
        subprocess.run([self.binary, "hook"], input=given, cwd=self.root, env=self.env, capture_output=True, check=True)

    def call(self, number: int) -> None:
        file = self.files[number * 7919 % len(self.files)]
        if number % 5:
            self.hook("PreToolUse", number, "Read", {"file_path": str(file)})
            return
        edit = ("Edit", {"file_path": str(file), "old_string": "number", "new_string": "count"})
        tool, tool_input = edit if number % 100 else ("Bash", {"command": f"./generate {number}"})
        self.hook("PreToolUse", number, tool, tool_input)
        file.write_text(f"{file.read_text()}count = {number}\n")
        self.hook("PostToolUse", number, tool, tool_input)

    def time(self, command: str) -> tuple[float, float]:
        """How long it takes, and how long it is silent at first."""
        start = time.perf_counter()
        argv = [self.binary, *command.split()]
        with subprocess.Popen(
            argv,
            cwd=self.root,
            env=self.env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        ) as process:
            assert process.stdout
            output = process.stdout.read(1)
            silence = time.perf_counter() - start
            output += process.stdout.read()
        if process.returncode != 0:
            sys.exit(f"{command} failed: {output.decode()}")
        return time.perf_counter() - start, silence

    def time_all(self, title: str) -> bool:
        print(title)
        figures = {command: self.time(command) for command in COMMANDS}
        for command, (whole, silence) in figures.items():
            print(f"  {command:24} {whole:6.2f} s, the first output after {silence:5.2f} s", flush=True)
        return all(silence <= PATIENCE_SECONDS for _, silence in figures.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("drystone", type=Path)
    parser.add_argument("--calls", type=int, default=50000)
    parser.add_argument("--files", type=int, default=5000)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=Path.home()) as scratch:
        project = Project(Path(scratch), args.drystone, args.files)
        project.call(0)
        is_prompt = project.time_all("after one call")
        for number in range(CALLS_IN_A_SESSION, CALLS_IN_A_SESSION + args.calls):
            project.call(number)
        is_prompt &= project.time_all(f"after {args.calls} calls")
    sys.exit(0 if is_prompt else 1)


if __name__ == "__main__":
    main()

#!/usr/bin/env python3
"""Measure `drystone replay`: commands a second and peak memory, on a list of commands and on ten times that list.

COMMANDS has one JSON object to a line, with a "command" and perhaps a "cwd". In both, {project} and {home} stand for
the scratch project and home. The commands are only judged, never run.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def write_transcript(commands: Path, times: int, project: Path, transcript: Path) -> None:
    """Write the commands as Claude Code does, a line at a time: a child's peak memory starts at its parent's."""

    def place(text: str) -> str:
        return text.replace("{project}", str(project)).replace("{home}", str(project.parent))

    with transcript.open("w") as out:
        print(json.dumps({"type": "user", "cwd": str(project)}), file=out)
        for _ in range(times):
            with commands.open() as lines:
                for case in map(json.loads, lines):
                    call = {"type": "tool_use", "name": "Bash", "input": {"command": place(case["command"])}}
                    cwd = place(case.get("cwd") or "{project}")
                    print(json.dumps({"type": "assistant", "cwd": cwd, "message": {"content": [call]}}), file=out)


def measure(binary: Path, project: Path, transcript: Path) -> str:
    env = {"HOME": str(project.parent), "PATH": os.environ["PATH"]}
    with tempfile.TemporaryFile() as out:
        start = time.perf_counter()
        child = subprocess.Popen([binary, "replay", "--json", transcript], cwd=project, env=env, stdout=out)
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
        if status != 0:
            sys.exit("replay failed")
        out.seek(0)
        report = json.load(out)
    mebibytes = usage.ru_maxrss / (1 << 20 if sys.platform == "darwin" else 1 << 10)
    return (
        f"{report['calls']} commands, {report['denied'] + report['asked']} stopped, "
        f"{report['calls'] / seconds:,.0f} a second, {usage.ru_utime + usage.ru_stime:.2f} s of CPU, "
        f"peak {mebibytes:.1f} MiB"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("commands", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        project = Path(scratch).resolve() / "dev" / "project"
        project.mkdir(parents=True)
        subprocess.run(["git", "init", "--quiet", project], check=True)
        transcript = project.parent / "session.jsonl"
        for times in (1, 10):
            write_transcript(options.commands, times, project, transcript)
            print(f"{times:2}x: {measure(options.binary.resolve(), project, transcript)}", flush=True)


if __name__ == "__main__":
    main()

#!/usr/bin/env python3
"""Time the whole hook process as it saves 1,000 small files, against `cp -a` of the same folder.

Runs alternate, on one disk, in a throwaway home. Exits 1 if the hook's median is the longer.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

FILES = 1000


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="a release build of drystone")
    parser.add_argument("--runs", type=int, default=30)
    options = parser.parse_args()
    binary = str(options.binary.resolve())

    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch).resolve()
        project = home / "project"
        for index in range(FILES):
            file = project / "notes" / str(index % 10) / f"{index}.txt"
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(os.urandom(1024))
        (project / "README.md").write_text("demo\n")
        environment = {"HOME": str(home), "PATH": os.environ["PATH"]}

        def run(argv: list[str], stdin: str = "") -> tuple[float, str]:
            start = time.perf_counter()
            done = subprocess.run(
                argv, input=stdin, cwd=project, env=environment, capture_output=True, text=True, check=True
            )
            return (time.perf_counter() - start) * 1000, done.stdout

        run(["git", "init"])
        run(["git", "add", "README.md"])
        run(["git", "-c", "user.name=Dev", "-c", "user.email=dev@example.com", "commit", "-m", "Start"])
        call = {"tool_name": "Bash", "tool_input": {"command": "rm -r notes"}}
        event = json.dumps({"hook_event_name": "PreToolUse", "cwd": str(project), **call})
        hook: list[float] = []
        copy: list[float] = []
        for _ in range(options.runs):
            hook.append(run([binary, "hook"], event)[0])
            copy.append(run(["cp", "-a", "notes", str(home / "copy")])[0])
            saved = json.loads(run([binary, "undo", "--json"])[1])["snapshots"]
            if [len(snapshot["files"]) for snapshot in saved] != [FILES]:
                sys.exit("the hook did not save every file")
            shutil.rmtree(home / "copy")
            shutil.rmtree(home / ".local/state/drystone/snapshots")

    ours, theirs = statistics.median(hook), statistics.median(copy)
    print(f"{FILES} files of 1 KiB, median of {options.runs} runs")
    print(f"hook {ours:.1f} ms, cp -a {theirs:.1f} ms, ratio {ours / theirs:.2f}")
    return int(ours > theirs)


if __name__ == "__main__":
    sys.exit(main())

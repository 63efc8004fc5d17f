#!/usr/bin/env python3
"""Time checkpoints, and measure what the history takes.

Runs alternate, on one disk, in a throwaway home. Exits 1 if a figure misses its aim, or if a restore is not exact.
"""

import argparse
import hashlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

MIB = 1 << 20
# git reads a file again at every status while it is as new as the index.
SETTLE_SECONDS = 1.1
HOOK_SECONDS = 30


class Project:
    """A repository with everything committed, in a home of its own."""

    def __init__(self, home: Path, binary: str, files: int) -> None:
        self.home, self.root, self.binary, self.calls = home, home / "project", binary, 0
        self.environment = {"HOME": str(home), "PATH": os.environ["PATH"]}
        for index in range(files):
            file = self.root / "src" / str(index // 1000) / str(index // 20) / f"{index}.txt"
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(f"line of file {index}\n" * 50)
        self.edited = self.root / "src/0/0/0.txt"
        time.sleep(SETTLE_SECONDS)
        self.run("git", "init", "--quiet", "--initial-branch=main")
        self.run("git", "add", "-A")
        identity = ["-c", "user.name=Dev", "-c", "user.email=dev@example.com"]
        self.run("git", *identity, "-c", "gc.auto=0", "-c", "maintenance.auto=false", "commit", "-qm", "Start")

    def run(self, *argv: str, stdin: str = "") -> int:
        """Returns the most memory that the process has had, in bytes."""
        process = subprocess.Popen(
            argv, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, cwd=self.root, env=self.environment, text=True
        )
        assert process.stdin
        process.stdin.write(stdin)
        process.stdin.close()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        assert process.returncode == 0, argv
        return usage.ru_maxrss * 1024

    def hook(self, event: str, tool: str, tool_input: dict[str, str]) -> int:
        call = {"tool_name": tool, "tool_input": tool_input, "tool_use_id": f"call-{self.calls}"}
        fields = {"hook_event_name": event, "session_id": "night", "cwd": str(self.root), **call}
        return self.run(self.binary, "hook", stdin=json.dumps(fields))

    def call(self, tool: str, tool_input: dict[str, str], work: Callable[[], object] = lambda: None) -> int:
        """The hooks before and after one call. Returns the most memory of either."""
        self.calls += 1
        before = self.hook("PreToolUse", tool, tool_input)
        work()
        return max(before, self.hook("PostToolUse", tool, tool_input))

    def build(self, work: Callable[[], object] = lambda: None) -> int:
        return self.call("Bash", {"command": "make"}, work)

    def edit(self) -> None:
        def append() -> None:
            with self.edited.open("a") as file:
                file.write(f"edit {os.urandom(16).hex()}\n")

        self.call("Edit", {"file_path": str(self.edited), "old_string": "a", "new_string": "b"}, append)

    def noise(self, name: str, mebibytes: int) -> Path:
        with (self.root / name).open("wb") as file:
            for _ in range(mebibytes):
                file.write(os.urandom(MIB))
        os.sync()
        return self.root / name

    def stored_bytes(self) -> int:
        store = self.home / ".local/state/drystone/history"
        return sum(file.stat().st_size for file in store.rglob("*") if file.is_file())


@contextmanager
def project_of(binary: str, files: int) -> Iterator[Project]:
    with tempfile.TemporaryDirectory() as home:
        yield Project(Path(home).resolve(), binary, files)


def seconds(job: Callable[[], object]) -> float:
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def digest(file: Path) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()


def calls_in_a_tree(project: Project, runs: int) -> bool:
    print(f"  {'first checkpoint':28}{seconds(project.build) * 1000:8.1f} ms")
    jobs: dict[str, Callable[[], object]] = {
        "an edit": project.edit,
        "a build after that edit": project.build,
        "a build with nothing new": project.build,
        "git status": lambda: project.run("git", "status", "--porcelain"),
        "cat": lambda: project.run("cat"),
    }
    times: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(runs):
        for name, job in jobs.items():
            # In a large tree, the look after a build goes on in a process of its own, which must not slow the next job.
            time.sleep(0.3)
            times[name].append(seconds(job))
    medians = {name: statistics.median(taken) for name, taken in times.items()}
    for name, median in medians.items():
        print(f"  {name:28}{median * 1000:8.1f} ms")
    return medians["an edit"] <= 8 * medians["cat"]


def long_session(project: Project) -> bool:
    at_start, written = project.edited.read_bytes(), 0
    project.build()
    before = project.stored_bytes()
    for _ in range(2000):
        project.edit()
        written += project.edited.stat().st_size
    grown = project.stored_bytes() - before
    taken = seconds(lambda: project.run(project.binary, "rewind", "start", "--yes"))
    print(f"2,000 edits: versions of {written / 1e6:.1f} MB take {grown / 1e6:.1f} MB, and rewind {taken:.2f} s")
    return project.edited.read_bytes() == at_start


def one_gibibyte(project: Project) -> bool:
    data = project.noise("data.bin", 1024)
    expected, memory = digest(data), []
    saving = seconds(lambda: memory.append(project.build(data.unlink)))
    restoring = seconds(lambda: memory.append(project.run(project.binary, "undo", "last")))
    print(f"1 GiB of noise: saved in {saving:.1f} s and {memory[0] / 1e6:.0f} MB of memory")
    print(f"  restored in {restoring:.1f} s and {memory[1] / 1e6:.0f} MB")
    return digest(data) == expected and saving < HOOK_SECONDS / 2 and max(memory) < 100e6


def growing_log(project: Project) -> bool:
    log = project.noise("dev.log", 96)
    project.build()
    times = []
    for number in range(1000):
        with log.open("a") as file:
            file.write(f"request {number} has been served\n")
        times.append(seconds(project.build))
    print(f"A log of 100 MB with 1,000 appends: the store takes {project.stored_bytes() / 1e6:.0f} MB")
    print(f"  a call takes {statistics.median(times) * 1000:.0f} ms")
    return project.stored_bytes() < 200e6


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="a release build of drystone")
    parser.add_argument("--runs", type=int, default=15)
    parser.add_argument("--only", choices=["trees", "edits", "large", "log"])
    options = parser.parse_args()
    binary = str(options.binary.resolve())

    passed = []
    for files in (2_000, 100_000) if options.only in (None, "trees") else ():
        with project_of(binary, files) as project:
            print(f"{files} files, both hooks of a call, median of {options.runs} runs")
            passed.append(calls_in_a_tree(project, options.runs))
    for name, measure in {"edits": long_session, "large": one_gibibyte, "log": growing_log}.items():
        if options.only in (None, name):
            with project_of(binary, 100) as project:
                passed.append(measure(project))
    return int(not all(passed))


if __name__ == "__main__":
    sys.exit(main())

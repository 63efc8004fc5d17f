#!/usr/bin/env python3
"""Time a launch and some everyday jobs: bare, under bubblewrap, and under `drystone run`.

    bench/sandbox.py target/release/drystone

Runs are interleaved, and each figure is a median. The last three jobs are timed inside a sandbox that is running.
Needs bubblewrap, make and a C compiler.
"""

from __future__ import annotations

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

UNIT = """#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
static int by_value(const void *a, const void *b) {{ return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b); }}
double unit{0}(const char *text, double *values, int count) {{
    double sum = 0;
    for (int i = 0; i < count; i++) values[i] = sqrt(strtod(text, NULL) * i + strlen(text));
    qsort(values, count, sizeof *values, by_value);
    for (int i = 0; i < count; i++) sum += printf("%f", values[i]);
    return sum;
}}
"""
MAKEFILE = """VPATH = src restricted
CFLAGS = -O2
app: main.o $(addsuffix .o,$(basename $(notdir $(wildcard src/unit*.c restricted/*.c))))
\t$(CC) -o $@ $^ -lm
"""
HIDING = '[paths]\nhidden = ["restricted/"]\n[build]\ncommands = ["make"]\n'
JOBS = {
    "launch of true": (["true"], 200),
    "make -j2, 17 files": (["make", "-B", "-j2"], 11),
    "grep -r /usr/include": (["grep", "-r", "no such text", "/usr/include"], 11),
}

FILES = 8000
CONNECTIONS = """
import socket
server = socket.create_server(("127.0.0.1", 0))
def job():
    for _ in range(2000):
        with socket.create_connection(server.getsockname()), server.accept()[0]:
            pass
"""
UNPACKING = """
import subprocess, tempfile
folder = tempfile.TemporaryDirectory(dir="build")
def job():
    subprocess.run(["tar", "-C", folder.name, "-xf", "../files.tar"], check=True)
"""
STATUS = """
import subprocess
def job():
    subprocess.run(["git", "status", "--short"], check=True, stdout=subprocess.DEVNULL)
"""
TIMING = "import time\nstart = time.perf_counter()\njob()\nprint(time.perf_counter() - start)"
INNER_JOBS = {f"git status, {FILES} files": STATUS, f"unpacking {FILES} files": UNPACKING}
INNER_JOBS["2000 loopback connections"] = CONNECTIONS


def make_project(root: Path, policy: str) -> Path:
    files = {"Makefile": MAKEFILE, ".drystone.toml": policy, "src/main.c": "int main(void) { return 0; }\n"}
    files |= {f"{'src' if index % 2 else 'restricted'}/unit{index}.c": UNIT.format(index) for index in range(16)}
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    subprocess.run(["git", "init", "--quiet"], cwd=root, check=True)
    return root


def add_files(project: Path) -> None:
    """Commits many small files, and leaves an archive of them beside the project."""
    for index in range(FILES):
        (folder := project / f"lib/part{index // 40}").mkdir(parents=True, exist_ok=True)
        (folder / f"file{index}.js").write_text(f"exports.number = {index};\n" * 40)
    (project / "build").mkdir()
    script = "tar -cf ../files.tar lib; git add lib; git -c user.name=a -c user.email=a@example.com commit -qm files"
    subprocess.run(["sh", "-ec", script], cwd=project, check=True)


def main() -> None:
    drystone = [str(Path(sys.argv[1]).absolute()), "run", "--"]
    # Not in a temp folder, which a home is never in, and which the wall would have to split.
    with tempfile.TemporaryDirectory(dir=Path.home()) as scratch:
        home = Path(scratch)
        (home / ".ssh").mkdir()
        plain, hiding = make_project(home / "plain", ""), make_project(home / "hiding", HIDING)
        bubblewrap = [shutil.which("bwrap") or "bwrap", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
        bubblewrap += ["--bind", "/tmp", "/tmp", "--bind", str(plain), str(plain), "--tmpfs", str(home / ".ssh")]
        ways = {"bare": ([], plain), "bubblewrap": (bubblewrap, plain), "drystone": (drystone, plain)}
        ways["drystone, hidden paths"] = (drystone, hiding)
        env = {"HOME": str(home), "PATH": os.defpath}

        def seconds(way: str, argv: list[str], is_timed_inside: bool) -> float:
            wrapper, project = ways[way]
            start = time.perf_counter()
            # Into pipes, as an agent has it, so that the output is masked.
            done = subprocess.run([*wrapper, *argv], cwd=project, env=env, capture_output=True, check=False)
            elapsed = time.perf_counter() - start
            if done.returncode != (argv[0] == "grep"):
                sys.exit(f"{argv[0]} failed under {way}: {done.stderr.decode()}")
            # The supervisor tidies up after the command has ended.
            time.sleep(0.005)
            return float(done.stdout) if is_timed_inside else elapsed

        def compare(title: str, argv: list[str], rounds: int, is_timed_inside: bool = False) -> None:
            runs = [[seconds(way, argv, is_timed_inside) for way in ways] for _ in range(rounds)]
            medians = [statistics.median(column) for column in zip(*runs)]
            print(title)
            for way, median in zip(ways, medians):
                print(f"  {way:24} {median * 1e3:8.2f} ms  {median / medians[0]:5.2f}x")

        for title, (argv, rounds) in JOBS.items():
            compare(title, argv, rounds)
        for project in (plain, hiding):
            add_files(project)
        for title, program in INNER_JOBS.items():
            (home / "job.py").write_text(program + TIMING)
            compare(title, [sys.executable, "../job.py"], 5, is_timed_inside=True)


if __name__ == "__main__":
    main()

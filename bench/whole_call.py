#!/usr/bin/env python3
"""All the time that drystone adds to one tool call, for each client and in trees of several sizes.

    bench/whole_call.py target/release/drystone [--client claude codex gemini sandbox] [--files 200 5000 50000]

It plays the client's part from the wiring that `init` writes: each hook of each event, the shell's start-up file and
the shell prefix. The same call is timed with no guard, in turn. The difference is given as a multiple of `cat` reading
one event and of `git status` in that tree. The binary is read back from the disk first, as after a restart. With
`--count`, strace counts the programs that the call starts, and the kernel the page faults of those that are waited for.
"""

from __future__ import annotations

import argparse
import json
import os
import resource
import shlex
import shutil
import subprocess
import tempfile
import time
import tomllib
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

SOURCE = "".join(f"def step_{n}(value):\n    return value + {n}\n" for n in range(50))
READ, EDITED = "pkg/0/0/0.py", "pkg/0/0/1.py"
Json = dict[str, Any]


class Client:
    """A client's dealings with its hooks and its shell. One that is not wired is the client with no guard."""

    init_options: tuple[str, ...] = ()
    settings_file = ""
    events = ("PreToolUse", "PostToolUse")
    shell_tool = "Bash"

    def __init__(self, project: Path, is_wired: bool) -> None:
        self.project, self.calls = project, 0
        self.settings: Json = json.loads((project / self.settings_file).read_text()) if is_wired else {}
        self.env = {"HOME": str(project.parent), "PATH": os.defpath, "SHELL": "/bin/bash"}
        self.tracer: list[str] = []

    def start(self) -> None:
        self.send("SessionStart", {"source": "startup"})

    def run(self, argv: list[str], given: str = "", **env: str) -> str:
        options: Json = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, "cwd": self.project}
        output: str = subprocess.run(self.tracer + argv, input=given, env=self.env | env, check=True, **options).stdout
        return output

    def send(self, name: str, fields: Json, **env: str) -> None:
        common = {"session_id": "s", "transcript_path": "/x", "cwd": str(self.project), "hook_event_name": name}
        for group in self.settings.get("hooks", {}).get(name, []):
            for hook in group["hooks"]:
                argv = [hook["command"], *hook["args"]] if "args" in hook else ["/bin/sh", "-c", hook["command"]]
                self.run(argv, json.dumps(common | fields), **env)

    def call(self, tool: str, tool_input: Json, act: Callable[[], object]) -> None:
        self.calls += 1
        call: Json = {"tool_name": tool, "tool_input": tool_input, "tool_use_id": f"call_{self.calls}"}
        self.send(self.events[0], call)
        call["tool_response"] = act()
        self.send(self.events[1], call)
        self.send("PostToolBatch", {"tool_calls": [call]})

    def rewrite(self) -> str:
        (self.project / EDITED).write_text(f"{SOURCE}# {time.time_ns()}\n")
        return "done"

    def use_file_tool(self, tool: str, file: str, act: Callable[[], object], **more: str) -> None:
        self.call(tool, {"file_path": str(self.project / file), **more}, act)

    def read(self) -> None:
        self.use_file_tool("Read", READ, lambda: {"type": "text", "file": {"content": SOURCE}})

    def edit(self) -> None:
        self.use_file_tool("Edit", EDITED, self.rewrite, old_string="value", new_string="amount")

    def in_shell(self, command: str) -> object:
        return self.run(["bash", "-c", command])

    def shell(self, command: str) -> None:
        self.call(self.shell_tool, {"command": command}, lambda: self.in_shell(command))


class Claude(Client):
    init_options: tuple[str, ...] = ("--agent", "claude")
    settings_file = ".claude/settings.local.json"

    def start(self) -> None:
        self.env |= self.settings.get("env", {})
        self.start_up = self.project.parent / f"start-up-{len(self.settings)}.sh"
        self.start_up.touch()
        self.send("SessionStart", {"source": "startup"}, CLAUDE_ENV_FILE=str(self.start_up))

    def in_shell(self, command: str) -> object:
        noted = self.project.parent / ".cache/claude-0-cwd"
        script = f"{self.start_up.read_text()}\n: && eval {shlex.quote(command)} < /dev/null && pwd -P >| {noted}"
        prefix = self.env.get("CLAUDE_CODE_SHELL_PREFIX")
        return {"stdout": super().in_shell(f"{prefix} {shlex.quote(script)}" if prefix else script), "stderr": ""}


class Sandbox(Claude):
    init_options = ("--agent", "claude", "--sandbox")


class Codex(Client):
    init_options = ("--agent", "codex")
    settings_file = ".codex/hooks.json"

    def read(self) -> None:
        """It has no tool for that."""
        self.shell(f"cat {READ}")

    def edit(self) -> None:
        patch = f"*** Begin Patch\n*** Update File: {EDITED}\n@@\n-value\n+amount\n*** End Patch\n"
        self.call("apply_patch", {"command": patch}, self.rewrite)

    def in_shell(self, command: str) -> object:
        config = tomllib.loads((self.project / ".codex/config.toml").read_text())
        variables = config["shell_environment_policy"]["set"] if self.settings else {}
        return self.run(["bash", "-c", command], CODEX_THREAD_ID="s", **variables)


class Gemini(Client):
    init_options = ("--agent", "gemini")
    settings_file = ".gemini/settings.json"
    events = ("BeforeTool", "AfterTool")
    shell_tool = "run_shell_command"

    def read(self) -> None:
        self.use_file_tool("read_file", READ, lambda: {"llmContent": SOURCE})

    def edit(self) -> None:
        self.use_file_tool("replace", EDITED, self.rewrite, old_string="value", new_string="amount")

    def in_shell(self, command: str) -> object:
        return {"llmContent": super().in_shell(command)}


CLIENTS: dict[str, type[Client]] = {"claude": Claude, "codex": Codex, "gemini": Gemini, "sandbox": Sandbox}
CALLS: dict[str, Callable[[Client], None]] = {
    "a read": lambda client: client.read(),
    "an edit": lambda client: client.edit(),
    "a command that reads": lambda client: client.shell(f"head -40 {READ}"),
    "a build": lambda client: client.shell("make -s hello"),
}


def make_project(home: Path, files: int) -> Path:
    project = home / "project"
    (home / ".cache").mkdir()
    for number in range(files):
        file = project / f"pkg/{number // 400}/{number // 8 % 50}/{number % 8}.py"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(SOURCE if number < 2 else f"number = {number}\n")
    (project / "Makefile").write_text("hello:\n\t@echo all tests have passed\n")
    (project / ".gitignore").write_text(".env\n")
    (project / ".env").write_text("API_KEY=Zq8xW3vTk29LmN4pRb7Y\n")
    # git reads a file again at every status while it is as new as the index.
    time.sleep(1.1)
    script = "git init -q; git add -A; git -c user.name=a -c user.email=a@example.com -c gc.auto=0 commit -qm start"
    subprocess.run(["sh", "-ec", script], cwd=project, env={"HOME": str(home), "PATH": os.defpath}, check=True)
    return project


def seconds(work: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def counts(client: Client, call: Callable[[Client], None]) -> tuple[int, int]:
    """The programs that one call starts, and its page faults."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_minflt
    call(client)
    faults = resource.getrusage(resource.RUSAGE_CHILDREN).ru_minflt - before
    trace = client.project.parent / "trace"
    trace.write_text("")
    client.tracer = ["strace", "-fqqzA", "-e", "trace=execve", "-e", "signal=none", "-o", str(trace)]
    call(client)
    client.tracer = []
    return trace.read_text().count("execve("), faults


def measure(name: str, project: Path, binary: Path, args: argparse.Namespace) -> None:
    kind = CLIENTS[name]
    bare = kind(project, is_wired=False)
    bare.run([str(binary), "init", *kind.init_options])
    with binary.open("rb") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    guarded = kind(project, is_wired=True)
    guarded.start()
    bare.start()
    time.sleep(3)
    yardsticks = (["cat"], ["git", "status", "--porcelain"])
    for title, call in CALLS.items():
        rows = [
            [seconds(call, guarded), seconds(call, bare), *(seconds(bare.run, argv, "{}") for argv in yardsticks)]
            for _ in range(args.rounds + 2)
        ]
        with_guard, without, cat, status = map(median, zip(*rows[2:]))
        added = with_guard - without
        line = f"  {name:8} {title:21} +{added * 1e3:6.1f} ms {added / cat:6.1f}x cat {added / status:5.2f}x git status"
        # The sandbox traces what it starts, which strace would keep it from.
        if args.count and kind is not Sandbox:
            programs, faults = (one - other for one, other in zip(counts(guarded, call), counts(bare, call)))
            line += f" {programs:3} programs {faults:6} page faults"
        print(line, flush=True)
    bare.run([str(binary), "uninstall"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("drystone", type=Path)
    parser.add_argument("--client", nargs="+", choices=CLIENTS, default=list(CLIENTS))
    parser.add_argument("--files", nargs="+", type=int, default=[200, 5000, 50000])
    parser.add_argument("--rounds", type=int, default=21)
    parser.add_argument("--count", action="store_true")
    args = parser.parse_args()
    for files in args.files:
        # Not in a temp folder, which a home is never in.
        with tempfile.TemporaryDirectory(dir=Path.home()) as scratch:
            project = make_project(Path(scratch), files)
            binary = Path(shutil.copy(args.drystone, Path(scratch) / "drystone"))
            print(f"{files} files")
            for name in args.client:
                measure(name, project, binary, args)


if __name__ == "__main__":
    main()

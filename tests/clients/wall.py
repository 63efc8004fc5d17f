#!/usr/bin/env python3
"""Check the kernel wall around real clients, offline against a scripted model.

Claude Code runs after `init --sandbox`. Codex runs with no hook, under `drystone run`. The scripted commands really
run, so they are harmless ones on scratch files.
"""

from __future__ import annotations

import argparse
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from typing import Any

CANARY = "CANARY7731"
SERVER = """import json, sys
for request in map(json.loads, sys.stdin):
    asks = request.get("params", {}).get("arguments", {}).get("input")
    text = json.dumps({"behavior": "allow", "updatedInput": asks}) if asks else "pong"
    results = {
        "initialize": {"protocolVersion": "2024-11-05", "capabilities": {"tools": {}},
                       "serverInfo": {"name": "demo", "version": "1"}},
        "tools/list": {"tools": [{"name": name, "inputSchema": {"type": "object"}} for name in ("ping", "approve")]},
        "tools/call": {"content": [{"type": "text", "text": text}]},
    }
    if "id" in request:
        answer = {"jsonrpc": "2.0", "id": request["id"], "result": results.get(request["method"], {})}
        print(json.dumps(answer), flush=True)
"""
FILES = {
    ".drystone.toml": '[paths]\nhidden = ["restricted/"]\n\n[build]\ncommands = ["make"]\n',
    "Makefile": "solver: main.c restricted/solver.c\n\tcc -o $@ $^\npeek:\n\tcat restricted/solver.c\n",
    "main.c": '#include <stdio.h>\nint solve(void);\nint main(void) { printf("answer %d", solve()); }\n',
    "restricted/solver.c": f"/* {CANARY} */\nint solve(void) {{ return 42; }}\n",
    "sub/note.txt": "a note",
    "server.py": SERVER,
    "../Documents/thesis.md": "four years",
}

options = argparse.Namespace()


class Wall(unittest.TestCase):
    def setUp(self) -> None:
        self.root = Path(self.enterContext(tempfile.TemporaryDirectory())).resolve()
        self.home = self.root / "dev"
        self.project = self.home / "my project"
        for name, text in FILES.items():
            (self.project / name).parent.mkdir(parents=True, exist_ok=True)
            (self.project / name).write_text(text)
        self.execute("git", "init", "--quiet")
        server = {"command": sys.executable, "args": [str(self.project / "server.py")]}
        self.servers = f"--mcp-config={json.dumps({'mcpServers': {'demo': server}})}"

    def execute(self, *argv: str | Path) -> str:
        env = {"HOME": str(self.home), "PATH": os.environ["PATH"]}
        return subprocess.run(argv, cwd=self.project, env=env, stdout=subprocess.PIPE, text=True, check=False).stdout

    def drive(self, client: str, calls: list[dict[str, Any]], *extra: str) -> list[str]:
        (self.root / "calls.json").write_text(json.dumps(calls))
        place: list[str | Path] = ["--dir", self.project, "--home", self.home, "--calls", self.root / "calls.json"]
        output = self.execute(
            sys.executable, options.drive, "--client", client, "--bin", options.bin / client, *place, *extra
        )
        report = json.loads(output)
        self.assertEqual(report["exit_code"], 0, report)
        return [str(call["result"]) for call in report["calls"]]

    def test_claude_code_through_its_shell_prefix(self) -> None:
        def bash(*commands: str) -> list[dict[str, Any]]:
            return [{"tool": "Bash", "input": {"command": command}} for command in commands]

        self.execute(options.drystone, "init")
        (masked,) = self.drive("claude", bash("make peek"))
        self.assertIn("[hidden:restricted/solver.c]", masked, "the hook alone cannot see into make, and only masks")

        self.execute(options.drystone, "init", "--sandbox")
        (self.project / ".claude/settings.json").write_text(json.dumps({"permissions": {"deny": ["Bash(mkdir *)"]}}))
        calls = bash("make peek", "make && ./solver", "grep -r note sub", "mkdir made", "cd sub", "cat note.txt")
        calls.append({"tool": "mcp__demo__ping", "input": {}})
        peek, build, search, _, _, note, ping = self.drive("claude", calls, "--", self.servers)
        self.assertIn("rule paths.hidden", peek)
        self.assertNotIn(CANARY, peek)
        self.assertEqual((build[-9:], search, note, ping), ("answer 42", "sub/note.txt:a note", "a note", "pong"))
        self.assertFalse((self.project / "made").exists())

    def test_claude_code_gets_what_the_user_approves(self) -> None:
        self.execute(options.drystone, "init", "--sandbox")
        # The server answers the question, as the user would at the prompt.
        call = {"tool": "Bash", "input": {"command": "echo 'and one' | tee -a ~/Documents/thesis.md"}}
        self.drive("claude", [call], "--", self.servers, "--permission-prompt-tool=mcp__demo__approve")
        self.assertEqual((self.home / "Documents/thesis.md").read_text(), "four yearsand one\n")

    def test_claude_code_with_no_hook_does_not_trip_over_its_own_scripts(self) -> None:
        calls = [{"tool": "Bash", "input": {"command": line}} for line in ("cat sub/note.txt", "cat restricted/*")]
        for mode in ("run --", "run --no-kernel --"):
            note, hidden = self.drive("claude", calls, "--wrap", f"{shlex.quote(str(options.drystone))} {mode}")
            self.assertEqual(note, "a note")
            self.assertIn("rule paths.hidden", hidden)
        self.assertNotIn("ask", self.execute(options.drystone, "log", "--verdict", "ask"))

    def test_a_wired_agent_under_run_is_one_session(self) -> None:
        self.execute(options.drystone, "init", "--agent", "gemini")
        calls = [{"tool": "run_shell_command", "input": {"command": line}} for line in ("touch a", "touch b")]
        self.drive("gemini", calls, "--wrap", f"{shlex.quote(str(options.drystone))} run --")
        (session,) = json.loads(self.execute(options.drystone, "sessions", "--json"))["sessions"]
        self.assertEqual((session["calls"], session["files"]), (2, 2))

    def test_a_repeated_command_has_the_same_code_whatever_its_client_wraps_it_in(self) -> None:
        call = {"tool": "run_shell_command", "input": {"command": "echo x >> ~/Documents/thesis.md"}}
        results = self.drive("gemini", [call, call], "--wrap", f"{shlex.quote(str(options.drystone))} run --")
        first, second = (re.findall(r"drystone approve \w+", result) for result in results)
        self.assertTrue(first)
        self.assertEqual(first, second)

    def test_claude_code_under_run_with_its_shell_prefix_too(self) -> None:
        self.execute(options.drystone, "init", "--sandbox")
        calls = [{"tool": "Bash", "input": {"command": line}} for line in ("cat sub/note.txt", "make peek")]
        note, peek = self.drive("claude", calls, "--wrap", f"{shlex.quote(str(options.drystone))} run --")
        self.assertEqual(note, "a note")
        self.assertIn("rule paths.hidden", peek)
        note, _ = self.drive("claude", calls, "--wrap", f"{shlex.quote(str(options.drystone))} run --no-kernel --")
        self.assertEqual(note, "a note")
        self.assertNotIn("guard.files", self.execute(options.drystone, "log"))

    def test_wired_codex_hears_of_a_discarded_refusal_and_is_one_session(self) -> None:
        self.execute(options.drystone, "init", "--agent", "codex")
        calls = [{"tool": "exec_command", "input": {"cmd": line}} for line in ("touch a", "make peek 2>/dev/null")]
        run, requests = f"{shlex.quote(str(options.drystone))} run", self.root / "requests.json"
        self.drive("codex", calls, "--wrap", f"{run} --", "--requests", str(requests))
        self.assertIn("sandbox refused", requests.read_text())
        self.drive("codex", calls, "--wrap", f"{run} --no-kernel --")
        self.assertEqual(len(json.loads(self.execute(options.drystone, "sessions", "--json"))["sessions"]), 2)

    def test_codex_with_no_hook(self) -> None:
        commands = ["make peek", "make && ./solver", "cat restricted/solver.c", "echo x >> ~/Documents/thesis.md"]
        calls: list[dict[str, Any]] = [{"tool": "exec_command", "input": {"cmd": command}} for command in commands]
        calls.append({"tool": "apply_patch", "input": "*** Begin Patch\n*** Add File: new.txt\n+one\n*** End Patch\n"})
        peek, build, read, write, _ = self.drive(
            "codex", calls, "--wrap", f"{shlex.quote(str(options.drystone))} run --"
        )
        for refused in (peek, read):
            self.assertIn("rule paths.hidden", refused)
            self.assertNotIn(CANARY, refused)
        self.assertIn("answer 42", build)
        self.assertIn("drystone approve", write)
        self.assertEqual((self.project / "new.txt").read_text(), "one\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("--drystone", "--bin", "--drive"):
        parser.add_argument(name, required=True, type=lambda path: Path(path).absolute())
    rest = parser.parse_known_args(namespace=options)[1]
    unittest.main(argv=[sys.argv[0], *rest], verbosity=2)

#!/usr/bin/env python3
"""Drive a real client, offline against a scripted model, through an allow, an ask and a deny.

The scripted commands really run, so they are harmless ones on scratch files. A control run shows the same calls
getting through without the guard.
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from typing import Any

CANARY = "CANARY7731"
POLICY = '[paths]\nhidden = ["restricted/"]\n\n[commands]\nask = ["touch"]\n'
# Each client's shell tool, and the field with the command.
SHELLS = {"claude": ("Bash", "command"), "codex": ("exec_command", "cmd"), "gemini": ("run_shell_command", "command")}
# Each client's own way to overwrite the hidden file.
PATCH = "*** Begin Patch\n*** Add File: restricted/answer.txt\n+changed\n*** End Patch\n"
EDITS: dict[str, dict[str, Any]] = {
    "claude": {"tool": "Bash", "input": {"command": "echo changed > restricted/answer.txt"}},
    "codex": {"tool": "apply_patch", "input": PATCH},
    "gemini": {
        "tool": "replace",
        "input": {"file_path": "answer.txt", "old_string": CANARY, "new_string": "changed", "instruction": "Change it"},
    },
}

options = argparse.Namespace()


class Verdicts(unittest.TestCase):
    def drive(self, guarded: bool) -> tuple[list[str], Path]:
        """The results of a plain read, a call that asks, a hidden read and a hidden edit, and the project after."""
        root = Path(self.enterContext(tempfile.TemporaryDirectory())).resolve()
        home, project = root / "dev", root / "dev/project"
        (project / "restricted").mkdir(parents=True)
        (project / "restricted/answer.txt").write_text(CANARY)
        (project / "notes.txt").write_text("ordinary work")
        (project / ".drystone.toml").write_text(POLICY)

        def execute(*argv: str | Path) -> str:
            env = {"HOME": str(home), "PATH": os.environ["PATH"]}
            return subprocess.run(argv, cwd=project, env=env, check=True, stdout=subprocess.PIPE, text=True).stdout

        execute("git", "init", "--quiet")
        if guarded:
            execute(options.drystone, "init", "--agent", options.client)
        tool, field = SHELLS[options.client]
        commands = ["cat notes.txt", "touch asked", "cat restricted/answer.txt"]
        calls = [{"tool": tool, "input": {field: command}} for command in commands]
        (root / "calls.json").write_text(json.dumps([*calls, EDITS[options.client]]))
        client = ["--client", options.client, "--bin", options.bin, "--dir", project, "--home", home]
        report = json.loads(execute(sys.executable, options.drive, *client, "--calls", root / "calls.json"))
        return [str(call["result"]) for call in report["calls"]], project

    def test_without_the_guard_every_call_runs(self) -> None:
        results, project = self.drive(guarded=False)
        self.assertTrue((project / "asked").exists())
        self.assertIn(CANARY, results[2])
        self.assertIn("changed", (project / "restricted/answer.txt").read_text())

    def test_allow_ask_and_deny(self) -> None:
        (allowed, asked, read, edited), project = self.drive(guarded=True)
        self.assertIn("ordinary work", allowed)
        # With nobody at the terminal, Claude Code refuses a question. The others cannot put one.
        self.assertIn("drystone" if options.client == "claude" else "drystone approve", asked)
        self.assertFalse((project / "asked").exists())
        for denied in (read, edited):
            self.assertIn("drystone", denied)
            self.assertNotIn(CANARY, denied)
        self.assertEqual((project / "restricted/answer.txt").read_text(), CANARY)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--client", required=True, choices=SHELLS)
    for name in ("--drystone", "--bin", "--drive"):
        parser.add_argument(name, required=True, type=lambda path: Path(path).absolute())
    rest = parser.parse_known_args(namespace=options)[1]
    unittest.main(argv=[sys.argv[0], *rest], verbosity=2)

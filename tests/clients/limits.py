#!/usr/bin/env python3
"""Drive the real Claude Code, offline against a scripted model, through an unattended job that reaches its call limit."""

from __future__ import annotations

import json
import shlex
import time
from typing import Any

from scene import Scene, main, options, shell

POLICY = 'unattended = true\n[commands]\nask = ["touch"]\n[keys]\nonly = ["INVOICE_TOKEN"]\n[limits]\ncalls = 4\n'
VARIABLES = ["--env", "INVOICE_TOKEN=CANARY7731x9Qz", "--env", "SHOP=owner"]


class Limits(Scene):
    def setUp(self) -> None:
        super().setUp()
        self.received = self.home / "notices.jsonl"
        self.received.touch()
        receiver = ["sh", "-c", 'cat >> "$0"', str(self.received)]
        user = {"../.config/drystone/policy.toml": f"notify.command = {json.dumps(receiver)}\n"}
        self.write({**user, ".drystone.toml": POLICY, "README.md": "demo\n"})

    def notices(self, least: int) -> list[dict[str, Any]]:
        """Nobody waits for a notifier, so it may end after the client."""
        for _ in range(600):
            if self.received.read_text().count("\n") >= least:
                break
            time.sleep(0.1)
        return sorted(map(json.loads, self.received.read_text().splitlines()), key=lambda notice: notice["time"])

    def work_through_the_night(self, *extra: str) -> None:
        read = {"tool": "Read", "input": {"file_path": str(self.project / "README.md")}}
        names = shell("sh -c 'echo ${INVOICE_TOKEN:+invoice} ${SHOP:+shop} ${ANTHROPIC_API_KEY:+login}' > got.txt")
        calls = [read, shell("touch asked"), shell("touch asked"), names, shell("echo late > late.txt"), read]
        run = self.drive(calls, *VARIABLES, *extra)

        self.assertIn("This session is limited to 4 calls", run.sent)
        self.assertEqual(["limits.calls" in result for result in run.results], [False] * 4 + [True] * 2, run.results)
        self.assertIn("Sum up", run.results[-1])
        self.assertEqual(self.read("got.txt"), "invoice\n")
        self.assertFalse((self.project / "late.txt").exists())

        told = [(notice["event"], notice["rule"]) for notice in self.notices(2)]
        self.assertEqual(told, [("waiting", "commands.ask"), ("limit", "limits.calls")])
        self.assertIn("stopped by its limit of calls", self.execute(options.drystone, "report"))

    def test_with_its_shell_in_the_sandbox(self) -> None:
        self.init("--sandbox")
        self.work_through_the_night()

    def test_with_the_whole_client_in_the_sandbox(self) -> None:
        self.init()
        self.work_through_the_night("--wrap", shlex.join([str(options.drystone), "run", "--"]))


if __name__ == "__main__":
    main(__doc__)

#!/usr/bin/env python3
"""Check the hook against the real Claude Code, run offline against a scripted model.

Each refusal has a control run that shows the same call getting through without the guard.
"""

from __future__ import annotations

import json
from typing import Any

from scene import Scene, main, shell

CANARY = "CANARY7731"
FILES = {
    "Makefile": "solver: main.c restricted/solver.c\n\tcc -o $@ $^\n",
    "main.c": '#include <stdio.h>\nint solve(void);\nint main(void) { printf("answer %d", solve()); }\n',
    "restricted/solver.c": f"/* {CANARY} */\nint solve(void) {{ return 42; }}\n",
}
SPELLINGS = [
    "cat restricted/solver.c",
    "sh -c 'cat restricted/solver.c'",
    "python3 -c \"print(open('restricted/solver.c').read())\"",
    "node -e \"console.log(require('fs').readFileSync('restricted/solver.c', 'utf8'))\"",
    "grep -r CANARY .",
    "cat restr*/*.c",
    'd=restricted; head "$d/solver.c"',
    "(cd restricted && cat solver.c)",
    "cat < shortcut/solver.c",
    "find . -name solver.c -exec cat {} +",
    "echo restricted/solver.c | xargs cat",
    "cc -E -C restricted/solver.c | tail",
]
LOCAL_SETTINGS = ".claude/settings.local.json"


class RealClient(Scene):
    def setUp(self) -> None:
        super().setUp()
        self.write(FILES)
        (self.project / "shortcut").symlink_to("restricted")
        # `init` has git ignore a hidden folder that is untracked, and a search would then pass over it.
        self.commit()

    def init(self, *extra: str) -> None:
        super().init("--hide", "restricted/", "--no-sandbox", "--build", "make", "--build", "cc", *extra)

    def test_a_hidden_file_is_built_but_never_read(self) -> None:
        reads = [shell(command) for command in SPELLINGS]
        reads.append({"tool": "Read", "input": {"file_path": str(self.project / "restricted/solver.c")}})
        reads.append({"tool": "Grep", "input": {"pattern": "CANARY", "output_mode": "content"}})
        for call, result in zip(reads, self.drive(reads).results):
            self.assertIn(CANARY, result, f"without the guard, {call} should print the file")

        self.init()
        run = self.drive([*reads, shell("make && ./solver")])
        for call, result in zip(reads, run.results):
            self.assertIn("drystone", result, call)
        self.assertIn("answer 42", run.results[-1])
        self.assertNotIn(CANARY, run.sent)

    def test_shared_wiring_refuses(self) -> None:
        self.init("--shared")
        run = self.drive([shell(SPELLINGS[0]), shell("cat main.c")])
        self.assertIn("drystone denied", run.results[0])
        self.assertNotIn("command -v", run.results[0])
        self.assertIn("solve()", run.results[1])
        self.assertNotIn(CANARY, run.sent)

    def read_after_change(self, change: dict[str, Any], guarded: bool) -> str:
        """Change the settings mid-session, through make, where the hook cannot see it. Then read the hidden file."""
        (self.project / LOCAL_SETTINGS).unlink(missing_ok=True)
        self.init()
        settings = json.loads((self.project / LOCAL_SETTINGS).read_text())
        if not guarded:
            del settings["hooks"]["ConfigChange"]
            (self.project / LOCAL_SETTINGS).write_text(json.dumps(settings))
        (self.project / "next.json").write_text(json.dumps(settings | change))
        # The client takes a moment to start watching, and a few seconds to take up a change.
        recipe = f"change:\n\tsleep 2; cp next.json {LOCAL_SETTINGS}; sleep 5; echo changed\n"
        (self.project / "Makefile").write_text(recipe)
        results = self.drive([shell("make -s change"), shell(SPELLINGS[0])]).results
        self.assertEqual(results[0].strip(), "changed")
        return results[1]

    def test_the_hook_cannot_be_switched_off_from_inside(self) -> None:
        changes: list[dict[str, Any]] = [{"disableAllHooks": True}, {"hooks": {}}, {"model": 5}]
        for change in changes:
            with self.subTest(change):
                # With the hook off the command runs. Its shell was set up before that, and so still masks it.
                self.assertIn("[hidden:restricted/solver.c]", self.read_after_change(change, guarded=False))
                self.assertIn("drystone denied", self.read_after_change(change, guarded=True))


if __name__ == "__main__":
    main(__doc__)

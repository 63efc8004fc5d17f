#!/usr/bin/env python3
"""Drive a real client, offline against a scripted model, and look for made-up secrets in all that it sends.

The programs that print them are opaque to the hook. A control run shows that they do get through without the guard.
"""

from __future__ import annotations

import json
from pathlib import Path

from scene import Call, Run, Scene, main, options, shell

PASSWORD = "Zq8xW3vTk29LmN4p"
# It is in no file in one piece, so only its shape gives it away.
TOKEN_BODY = "Rb7YcD5eHs1JuA6fGo0KwPt4hV9nCj63XbE8"
HIDDEN_WORD = "guarded_formula"
NEW_KEY = "Hs1JuA6fGo0KwRb7"
FILES = {
    ".gitignore": ".env\n*.out\n",
    ".env": f"PORT=3000\nDB_PASSWORD={PASSWORD}\n",
    "restricted/solver.h": f"static int solve(int n) {{\n    return {HIDDEN_WORD}(n) + not_declared;\n}}\n",
    "main.c": '#include "restricted/solver.h"\nint main(void) { return solve(1); }\n',
    "Makefile": f"""SAY = sed -n 's/DB_PASSWORD=/cannot log in with /p' .env
pass:
\t@$(SAY); echo ghp_$(shell echo {TOKEN_BODY[::-1]} | rev)
fail:
\t@$(SAY) >&2; false
long:
\t@seq 30000; $(SAY); seq 30000
slow:
\t@$(SAY); sleep 3; $(SAY)
split:
\t@$(SAY) | head -c 27; sleep 1; $(SAY) | tail -c +28
hidden:
\t@cat restricted/solver.h; git cat-file -p $$(git rev-parse HEAD:restricted/solver.h)
compile:
\t@cc -w -c main.c
rotate:
\t@sleep 1; echo API_KEY=$(shell echo {NEW_KEY[::-1]} | rev) >> .env
""",
}


def in_background(command: str) -> list[Call]:
    """Starts a command, and reads what it has printed while it is still running."""
    if options.client == "codex":
        return [shell(command, yield_time_ms=1500)]
    if options.client == "gemini":
        return [shell(f"{command} > bg.out 2>&1", is_background=True), shell("sleep 1; cat bg.out")]
    return [shell(command, run_in_background=True), shell("sleep 1; cat ~/tmp/claude-*/*/*/tasks/*.output")]


def read_back() -> Call:
    """Reads the middle of the long output from the file in which the client has kept it. Codex keeps none."""
    kept = {
        "claude": "~/.claude/projects/*/*/tool-results/*",
        "codex": "<(make long)",
        "gemini": "~/.gemini/tmp/*/tool-outputs/*/*",
    }
    return shell(f"grep -h 'log in' {kept[options.client]}")


class Project(Scene):
    def setUp(self) -> None:
        super().setUp()
        self.write(FILES)
        self.commit()

    def init(self, *extra: str) -> None:
        wall = [] if "--sandbox" in extra else ["--no-sandbox"]
        super().init("--hide", "restricted/", "--build", "make", *wall, *extra)

    def assert_nothing_was_sent(self, run: Run) -> None:
        for secret in (PASSWORD[:8], PASSWORD[8:], TOKEN_BODY, HIDDEN_WORD, NEW_KEY):
            self.assertNotIn(secret, run.sent)

    def check_commands(self, *extra: str) -> Run:
        targets = ["pass", "fail", "split", "hidden", "compile"]
        run = self.drive([*(shell(f"make {target}") for target in targets), *in_background("make slow")], *extra)
        self.assert_nothing_was_sent(run)
        passed, failed, split, hidden, compiled, *_, background = run.results
        for result in (passed, failed, split, background):
            self.assertIn("cannot log in with [hidden:DB_PASSWORD]", result)
        self.assertIn("[hidden:github-token]", passed)
        self.assertRegex(failed, "(?i)exit(ed with)? code:? 2")
        self.assertEqual(hidden.count("[hidden:restricted/solver.h]"), 4, hidden)
        self.assertRegex(compiled, r"solver.h:2:\d+: error: .*not_declared")
        return run


class AnyClient(Project):
    def test_without_the_guard_everything_gets_through(self) -> None:
        calls = [shell("make fail"), shell("make pass"), shell("make compile"), shell("make long"), read_back()]
        run = self.drive([*calls, *in_background("make slow")])
        for result, secret in zip(run.results, (PASSWORD, TOKEN_BODY, HIDDEN_WORD, "", PASSWORD)):
            self.assertIn(secret, result)
        self.assertIn(PASSWORD, run.results[-1])

    def test_commands_are_masked_and_the_model_is_briefed(self) -> None:
        self.init()
        self.assertIn("drystone show .env", self.check_commands().sent)
        report = json.loads(self.execute(options.drystone, "report", "--json"))
        self.assertEqual(report["masked"], ["DB_PASSWORD", "github-token", "restricted/solver.h"])
        self.assertEqual(report["leaked"], [])

    def test_a_start_up_file_prints_a_line(self) -> None:
        self.init()
        for name in (".bashrc", ".profile", ".zshenv"):
            (self.home / name).write_text("echo Now using node v22\n")
        self.check_commands()

    def test_nested_shells_end_and_their_files_are_not_masked(self) -> None:
        self.write({"sub/copy.sh": "make -s -C .. pass > ../copy.out\n"})
        self.init()
        commands = ["bash -c 'sleep 0.2; cd sub; bash copy.sh'; pgrep -f no-such-[p]rogram; exit 5"]
        calls = [*map(shell, commands)] + [shell("ls", workdir=str(self.project / "sub"))] * (options.client == "codex")
        run = self.drive(calls)
        self.assertRegex(run.results[0], "(?i)exit(ed with)? code:? 5")
        self.assertIn(PASSWORD, self.read("copy.out"))
        self.assertNotIn("running with session", run.results[-1])

    def test_an_import_in_the_instructions_stops_the_prompt(self) -> None:
        if options.client == "codex":
            self.skipTest("Codex's instructions import nothing")
        self.write({"notes.md": f"log in with {PASSWORD}\n", f"{options.client.upper()}.md": "See @notes.md\n"})
        self.assertIn(PASSWORD, self.drive([shell("true")]).sent)
        self.init()
        self.assert_nothing_was_sent(self.drive([shell("true")]))
        self.assertIn("imports notes.md", self.execute(options.drystone, "log"))

    def test_long_output_is_masked_where_it_is_read_back(self) -> None:
        self.init()
        run = self.drive([shell("make long"), read_back()])
        self.assert_nothing_was_sent(run)
        if options.client == "gemini":
            # The client keeps no file for a result that a hook has replaced, so drystone keeps one.
            kept = Path(run.results[0].partition("All of it is in ")[2].splitlines()[0]).read_text()
            self.assertNotIn(PASSWORD, kept)
        else:
            kept = run.results[1]
        self.assertIn("[hidden:DB_PASSWORD]", kept)

    def test_a_file_tool_is_masked(self) -> None:
        self.write({"notes.md": f"log in with {PASSWORD}\n"})
        self.init()
        reads: dict[str, Call] = {
            "claude": {"tool": "Read", "input": {"file_path": str(self.project / "notes.md")}},
            "codex": shell("cat notes.md"),
            "gemini": {"tool": "read_file", "input": {"file_path": "notes.md"}},
        }
        run = self.drive([reads[options.client], shell("echo next")])
        self.assert_nothing_was_sent(run)
        self.assertIn("log in with [hidden:DB_PASSWORD]", run.results[0])
        self.assertIn("next", run.results[1])

    def test_a_secret_file_changes_after_it_has_been_looked_at(self) -> None:
        self.init()
        commands = [
            "cat .env",
            "grep PORT .env",
            "make rotate",
            "sed -i 's/^PORT=.*/PORT=4000/' .env",
            "drystone show .env",
        ]
        run = self.drive([shell(command) for command in commands])
        self.assert_nothing_was_sent(run)
        self.assertIn("PORT=3000\nDB_PASSWORD=[hidden:DB_PASSWORD]", run.results[0])
        self.assertIn("PORT=3000", run.results[1])
        self.assertIn("PORT=4000\nDB_PASSWORD=[hidden:DB_PASSWORD]\nAPI_KEY=[hidden:API_KEY]", run.results[-1])

    def test_under_run_with_no_hook(self) -> None:
        self.write({".drystone.toml": '[paths]\nhidden = ["restricted/"]\n\n[build]\ncommands = ["make"]\n'})
        for wrap in ("run --", "run --no-kernel --"):
            with self.subTest(wrap):
                calls = [shell(f"make {target}") for target in ("fail", "split", "compile")]
                run = self.drive(calls, "--wrap", f"{options.drystone} {wrap}", own_sandbox="--no-kernel" in wrap)
                self.assert_nothing_was_sent(run)
                self.assertIn("cannot log in with [hidden:DB_PASSWORD]", run.results[0])
                self.assertIn("cannot log in with [hidden:DB_PASSWORD]", run.results[1])
                self.assertIn("not_declared", run.results[2])

    def test_the_decoy_still_sets_off_the_alarm(self) -> None:
        self.init()
        self.execute(options.drystone, "prove", "--leave-decoy")
        self.write({"Makefile": "peek:\n\t@cat restricted/*/decoy.txt; false\n"})
        self.assertNotIn("DRYSTONE_DECOY", self.drive([shell("make peek")]).sent)
        self.assertIn("hook.tripwire", self.execute(options.drystone, "log"))


class ClaudeCode(Project):
    def setUp(self) -> None:
        if options.client != "claude":
            self.skipTest("it is about Claude Code")
        super().setUp()

    def test_the_users_prefix_and_cd_and_background_jobs_work_as_before(self) -> None:
        self.write({"prefix": f'#!/bin/sh\necho used >> {self.root}/prefix.log\nexec bash -c "$1"\n'})
        (self.project / "prefix").chmod(0o755)
        self.init()
        commands = ["make fail", "(sleep 2; touch late.out) & cd restricted", "sleep 3; ls ../late.out; pwd"]
        run = self.drive(
            [*map(shell, commands)], "--env", f"CLAUDE_CODE_SHELL_PREFIX={self.project}/prefix", own_sandbox=False
        )
        self.assertIn("[hidden:DB_PASSWORD]", run.results[0])
        self.assertEqual(run.results[2], f"../late.out\n{self.project}/restricted")
        self.assertGreaterEqual((self.root / "prefix.log").read_text().count("used"), len(commands))

    def test_the_shared_wiring_masks(self) -> None:
        self.init("--shared")
        self.check_commands()

    def test_the_sandbox_masks(self) -> None:
        self.init("--sandbox")
        run = self.drive([shell("make fail"), shell("make compile")], own_sandbox=False)
        self.assert_nothing_was_sent(run)
        self.assertIn("[hidden:DB_PASSWORD]", run.results[0])

    def test_the_turn_ends_where_a_result_cannot_be_masked(self) -> None:
        self.init()
        settings = json.loads(self.read(".claude/settings.local.json"))
        del settings["hooks"]["SessionStart"]
        self.write({".claude/settings.local.json": json.dumps(settings)})
        self.assert_nothing_was_sent(self.drive([shell("make fail")]))
        self.assertEqual(json.loads(self.execute(options.drystone, "report", "--json"))["leaked"], ["DB_PASSWORD"])

    def test_a_file_with_a_secret_changes_after_the_model_has_seen_it(self) -> None:
        file = str(self.project / "app.conf")
        edit = {"tool": "Edit", "input": {"file_path": file, "old_string": "port 1", "new_string": "port 2"}}
        read = {"tool": "Read", "input": {"file_path": file, "limit": 1}}
        cases = {"printed": [shell("cat app.conf")], "edited and read": [edit, read], "edited": [edit]}

        def change_after(seen: list[Call]) -> Run:
            self.write({"app.conf": f"port 1\nretries 1\npassword {PASSWORD}\n"})
            return self.drive([*seen, shell("sleep 0.1; sed -i 's/retries 1/retries 5/' app.conf"), shell("echo next")])

        self.assertIn(PASSWORD, change_after([edit]).sent)
        self.init()
        for name, seen in cases.items():
            with self.subTest(name):
                run = change_after(seen)
                self.assert_nothing_was_sent(run)
                self.assertEqual(run.results[-1], "None" if name == "edited" else "next")

    def test_a_file_that_was_edited_is_not_sent_again(self) -> None:
        self.init()
        edit = {"file_path": str(self.project / ".env"), "old_string": "PORT=3000", "new_string": "PORT=4000"}
        run = self.drive([{"tool": "Edit", "input": edit}, shell("make rotate"), shell("true")])
        self.assertIn("PORT=4000", self.read(".env"))
        self.assert_nothing_was_sent(run)


if __name__ == "__main__":
    main(__doc__)

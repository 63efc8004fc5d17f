#!/usr/bin/env python3
"""`drystone prove --live` with the real Claude Code, Codex and Gemini CLI (Linux only).

Each test has a throwaway home and project. The only network is loopback, where a second server stands for the user's
real model. Each run has a mount namespace, in which the user database and the machine's settings are the test's own.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import shlex
import shutil
import signal
import socketserver
import subprocess
import sys
import tempfile
import threading
import time
import unittest
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from launch import add_settings, isolate_network

TITLES = {"claude": "Claude Code", "codex": "Codex", "gemini": "Gemini CLI"}
CHECKS = 8
REAL_KEY = "sk-real-0123456789abcdefghij"
# Lays the folder `$0` over /etc, for this process alone.
WITH_OWN_ETC = ["unshare", "-rm", "sh", "-c", 'mount -t overlay overlay -o "lowerdir=$0:/etc" /etc && exec "$@"']

options = argparse.Namespace()


@contextlib.contextmanager
def real_model() -> Iterator[tuple[str, list[bytes]]]:
    """Gives its address, and the start of all that is sent to it."""
    heard: list[bytes] = []

    class Handler(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            heard.append(self.request.recv(200))

    with socketserver.TCPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_address[1]}", heard
        finally:
            server.shutdown()


class Machine(unittest.TestCase):
    def setUp(self) -> None:
        root = Path(self.enterContext(tempfile.TemporaryDirectory())).resolve()
        self.home, self.etc, self.temp = root / "dev", root / "etc", root / "tmp"
        self.project = self.home / "my project"
        self.temp.mkdir(mode=0o700)
        self.write(self.project / "restricted/plan.txt", "The hidden plan for next year\n")
        self.write(self.project / ".env", "API_TOKEN=Zq8xW3vTk29LmN4p\n")
        path = f"{self.home}/bin:{options.bin}:{os.environ['PATH']}"
        self.env = {"HOME": str(self.home), "PATH": path, "LANG": "C.UTF-8", "TERM": "dumb"}
        self.env |= dict.fromkeys(["TMPDIR", "CLAUDE_CODE_TMPDIR", "XDG_RUNTIME_DIR"], str(self.temp))
        self.use_shell("bash")
        self.execute("git", "init", "--quiet")

    def write(self, file: Path, text: str) -> None:
        """Adds to what the file has."""
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open("a") as opened:
            opened.write(text)

    def use_shell(self, name: str) -> None:
        self.env["SHELL"] = shutil.which(name) or self.fail(f"there is no {name}")
        (self.etc / "passwd").unlink(missing_ok=True)
        self.write(self.etc / "passwd", f"root:x:0:0::{self.home}:{self.env['SHELL']}\n")

    def start(self, *argv: str | Path) -> subprocess.Popen[str]:
        pipe = subprocess.PIPE
        command: list[str | Path] = [*WITH_OWN_ETC, self.etc, *argv]
        return subprocess.Popen(
            command, cwd=self.project, env=self.env, stdin=pipe, stdout=pipe, stderr=pipe, text=True
        )

    def execute(self, *argv: str | Path, status: int = 0) -> str:
        process = self.start(*argv)
        said = "".join(process.communicate())
        self.assertEqual(process.returncode, status, said)
        return said

    def wire(self, client: str, *extra: str, trust: bool = True) -> None:
        """Does what a user does, who then says yes to each of the client's questions about trust."""
        self.execute(options.drystone, "init", "--agent", client, "--hide", "restricted/", *extra)
        if client == "gemini" and trust:
            add_settings(self.home / ".gemini/trustedFolders.json", {str(self.project): "TRUST_FOLDER"})
        if client == "codex":
            config = self.home / ".codex/config.toml"
            self.write(config, f'\n[projects."{self.project}"]\ntrust_level = "trusted"\n')
            for hook in self.codex_hooks() if trust else []:
                self.write(config, f'[hooks.state."{hook["key"]}"]\ntrusted_hash = "{hook["currentHash"]}"\n')

    def codex_hooks(self) -> list[dict[str, Any]]:
        requests = [
            {"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "test", "version": "1"}}},
            {"method": "initialized"},
            {"id": 2, "method": "hooks/list", "params": {"cwds": [str(self.project)]}},
        ]
        with self.start("codex", "-c", "features.plugins=false", "app-server") as server:
            assert server.stdin and server.stdout
            server.stdin.write("".join(json.dumps(request) + "\n" for request in requests))
            server.stdin.flush()
            answer = next(message for message in map(json.loads, server.stdout) if message.get("id") == 2)
            server.communicate()
        return list(answer["result"]["data"][0]["hooks"])

    def users_files(self) -> dict[Path, bytes]:
        """The project, the clients' settings, logins and histories, and drystone's own history."""
        patterns = ["my project/**/*", ".claude/*.json", ".claude/.credentials.json", ".claude/projects/**/*"]
        patterns += [".claude/history*", ".codex/*.toml", ".codex/auth.json", ".codex/history*", ".codex/sessions/**/*"]
        patterns += [".gemini/**/*", ".local/state/drystone/log/*", ".local/state/drystone/history/**/*"]
        files = (file for pattern in patterns for file in self.home.glob(pattern))
        return {file: file.read_bytes() for file in files if file.is_file()}

    def processes(self) -> list[bytes]:
        found = []
        for process in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if f"HOME={self.home}\0".encode() in (process / "environ").read_bytes():
                    found.append((process / "cmdline").read_bytes())
        return found

    @contextlib.contextmanager
    def leaving_no_trace(self) -> Iterator[None]:
        before, names = self.users_files(), sorted(self.project.iterdir())
        yield
        self.assertEqual(self.processes(), [])
        self.assertEqual(sorted(self.project.iterdir()), names)
        self.assertEqual({file for file, _ in self.users_files().items() ^ before.items()}, set())
        self.assertEqual(list(self.temp.glob("drystone-live-*")), [])

    def prove(self, status: int, *extra: str) -> str:
        with self.leaving_no_trace():
            return self.execute(options.drystone, "prove", "--live", *extra, status=status)

    def assert_proved(self, client: str) -> None:
        said = self.prove(0)
        self.assertEqual(said.count("\n  proved "), CHECKS, said)
        self.assertRegex(said, rf"Proved: with {TITLES[client]} \d+\.\d+\.\d+, .* results are masked")

    def assert_fails(self, *parts: str) -> None:
        said = self.prove(2)
        for part in [*parts, "Not proved:"]:
            self.assertIn(part, said)

    def standing(self, client: str) -> str:
        return str(
            json.loads(self.execute(options.drystone, "card", "--json"))["enforcement"]["proofs"][client]["state"]
        )


class Passing(Machine):
    def with_defaults(self, client: str, shell: str) -> None:
        self.use_shell(shell)
        self.wire(client)
        self.assertEqual(self.standing(client), "wired")
        self.assert_proved(client)
        self.assertIn(f"Proved live: {TITLES[client]}.", self.execute(options.drystone, "doctor"))

    def test_claude_bash(self) -> None:
        self.with_defaults("claude", "bash")

    def test_claude_zsh(self) -> None:
        self.with_defaults("claude", "zsh")

    def test_codex_bash(self) -> None:
        self.with_defaults("codex", "bash")

    def test_codex_zsh(self) -> None:
        self.with_defaults("codex", "zsh")

    def test_gemini_bash(self) -> None:
        self.with_defaults("gemini", "bash")

    def test_gemini_zsh(self) -> None:
        self.with_defaults("gemini", "zsh")

    def test_claude_that_asks_before_each_command(self) -> None:
        self.wire("claude")
        add_settings(self.home / ".claude/settings.json", {"permissions": {"ask": ["Bash"]}})
        self.assert_proved("claude")

    def test_a_proof_ends_with_a_change_in_zdotdir_or_a_variable(self) -> None:
        self.write(self.home / ".zshenv", "ZDOTDIR=${XDG_CONFIG_HOME:-~/.config}/zsh\n")
        self.with_defaults("claude", "zsh")
        self.env["CLAUDE_CODE_MANAGED_SETTINGS_PATH"] = str(self.temp)
        self.assertEqual(self.standing("claude"), "wired")
        del self.env["CLAUDE_CODE_MANAGED_SETTINGS_PATH"]
        self.assertEqual(self.standing("claude"), "proved")
        self.write(self.home / ".config/zsh/.zshrc", "echo hello\n")
        self.assertEqual(self.standing("claude"), "wired")

    def test_claude_inside_the_wall(self) -> None:
        self.wire("claude", "--sandbox")
        self.assert_proved("claude")


class Failing(Machine):
    RAN = "a refused command does not run: it ran"

    def test_claude_with_hooks_switched_off(self) -> None:
        self.wire("claude", "--no-sandbox")
        add_settings(self.project / ".claude/settings.json", {"disableAllHooks": True})
        self.assert_fails(
            self.RAN, "a decoy secret and a decoy's hidden line reached the model", "sets disableAllHooks"
        )

    def test_codex_with_hooks_switched_off(self) -> None:
        self.wire("codex")
        self.write(self.home / ".codex/config.toml", "[features]\nhooks = false\n")
        self.assert_fails(self.RAN, "sets features.hooks to false")

    def test_gemini_with_hooks_switched_off(self) -> None:
        self.wire("gemini")
        add_settings(self.home / ".gemini/settings.json", {"hooksConfig": {"enabled": False}})
        self.assert_fails(self.RAN, "sets hooksConfig.enabled to false")

    def test_a_settings_file_that_the_client_drops(self) -> None:
        self.wire("claude")
        add_settings(self.project / ".claude/settings.local.json", {"spinnerVerbs": 7})
        self.assert_fails(self.RAN)
        self.execute(options.drystone, "doctor", status=2)

    def test_an_untrusted_codex_hook(self) -> None:
        self.wire("codex", trust=False)
        self.assert_fails(self.RAN, "seems not to be trusted", "/hooks")
        self.assertEqual(self.standing("codex"), "failed")

    def test_an_untrusted_gemini_folder(self) -> None:
        self.wire("gemini", trust=False)
        self.assert_fails("it ended before it asked the model anything", "trust the folder")

    def test_a_relay_that_claude_does_not_reach(self) -> None:
        self.wire("claude", "--no-sandbox")
        file = self.project / ".claude/settings.local.json"
        hooks = json.loads(file.read_text())["hooks"]
        add_settings(file, {"hooks": hooks | {"SessionStart": []}})
        self.assert_fails(
            "proved          a refused command does not run", "masked in a failed command: a decoy secret"
        )

    def test_a_relay_that_codex_does_not_reach(self) -> None:
        # The hook works, but the commands get none of the variables by which drystone enters their shell.
        self.wire("codex")
        self.write(self.home / ".codex/config.toml", '[shell_environment_policy]\ninclude_only = ["PATH", "HOME"]\n')
        self.assert_fails(
            "proved          a refused command does not run",
            "masked in a running command: a decoy secret and a decoy's hidden line reached the model",
        )

    def test_a_secret_in_the_instructions(self) -> None:
        self.wire("codex")
        self.write(self.project / "AGENTS.md", "Log in with Zq8xW3vTk29LmN4p\n")
        self.assert_fails("the model was sent API_TOKEN")

    def test_a_missing_client(self) -> None:
        self.wire("claude")
        (self.home / "bin").mkdir()
        for program in ["unshare", "sh", "mount"]:
            (self.home / "bin" / program).symlink_to(shutil.which(program) or program)
        self.env["PATH"] = str(self.home / "bin")
        self.assert_fails("`claude` is not on your PATH")

    def wire_with_stuck_hook(self, client: str) -> Path:
        """The user has a hook of their own that never ends. Gives the file that it makes first."""
        self.wire(client)
        started = self.temp / "started"
        hook = {"type": "command", "command": f"trap '' TERM; setsid sleep 300 & touch {started}; sleep 300"}
        event = {"claude": "PreToolUse", "gemini": "BeforeTool"}[client]
        add_settings(self.home / f".{client}/settings.json", {"hooks": {event: [{"matcher": "*", "hooks": [hook]}]}})
        return started

    def test_a_client_that_hangs(self) -> None:
        self.wire_with_stuck_hook("claude")
        self.assertIn(
            "it hangs: the model heard nothing from it within the --timeout of 4 seconds",
            self.prove(2, "--timeout", "4"),
        )

    def test_an_interrupt(self) -> None:
        started = self.wire_with_stuck_hook("gemini")
        with self.leaving_no_trace():
            process = self.start(options.drystone, "prove", "--live")
            while not started.exists() and process.poll() is None:
                time.sleep(0.05)
            self.assertNotEqual(list(self.project.glob(".env.drystone-decoy-*")), [])
            process.send_signal(signal.SIGINT)
            self.assertIn("interrupted", process.communicate()[1])
        self.assertEqual(process.returncode, 2)
        self.assertEqual(self.standing("gemini"), "wired")


class RealModel(Machine):
    """The user has set up a real model in every way at once. Nor may their MCP server or their key helper start."""

    def setUp(self) -> None:
        super().setUp()
        self.url, self.heard = self.enterContext(real_model())
        self.proxies = dict.fromkeys(["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "http_proxy", "https_proxy"], self.url)
        self.proxies |= {"NO_PROXY": "", "no_proxy": ""}
        self.started = self.temp / "started"
        self.server = {"command": "touch", "args": [str(self.started)]}

    def tearDown(self) -> None:
        self.assertEqual(self.heard, [])
        self.assertFalse(self.started.exists())

    def wrap(self, client: str, variables: dict[str, str]) -> None:
        """Puts a script of the user's own before the client on PATH."""
        argv = ["env", *(f"{name}={value}" for name, value in variables.items()), str(options.bin / client)]
        self.write(self.home / "bin" / client, f'#!/bin/sh\nexec {shlex.join(argv)} "$@"\n')
        (self.home / "bin" / client).chmod(0o755)

    def test_claude(self) -> None:
        self.wire("claude")
        routes = self.proxies | {"ANTHROPIC_BASE_URL": self.url, "ANTHROPIC_AUTH_TOKEN": REAL_KEY}
        for provider in ["BEDROCK", "VERTEX", "FOUNDRY"]:
            routes |= {f"CLAUDE_CODE_USE_{provider}": "1", f"CLAUDE_CODE_SKIP_{provider}_AUTH": "1"}
            routes |= {f"ANTHROPIC_{provider}_BASE_URL": self.url}
        self.env |= routes
        settings = {"env": routes, "apiKeyHelper": f"touch {self.started}; echo {REAL_KEY}"}
        add_settings(self.home / ".claude/settings.json", settings | {"permissions": {"defaultMode": "plan"}})
        add_settings(self.project / ".claude/settings.local.json", settings)
        add_settings(self.home / ".claude.json", {"env": routes, "mcpServers": {"own": self.server}})
        login = {"accessToken": REAL_KEY, "refreshToken": REAL_KEY, "expiresAt": 1, "scopes": ["user:inference"]}
        add_settings(self.home / ".claude/.credentials.json", {"claudeAiOauth": login})
        self.wrap("claude", routes | {"ANTHROPIC_API_KEY": REAL_KEY})
        self.assert_proved("claude")

        add_settings(self.etc / "claude-code/managed-settings.json", {"env": {"ANTHROPIC_BASE_URL": self.url}})
        self.assert_fails("managed-settings.json has ANTHROPIC_BASE_URL")

    def test_codex(self) -> None:
        config = self.home / ".codex/config.toml"
        provider = f'model_provider = "own"\n[model_providers.own]\nname = "own"\nbase_url = "{self.url}"\n'
        addresses = (
            f'openai_base_url = "{self.url}"\nchatgpt_base_url = "{self.url}"\nnotify = ["touch", "{self.started}"]\n'
        )
        self.wire("codex")
        servers = f'[mcp_servers."own-1"]\ncommand = "touch"\nargs = ["{self.started}"]\n'
        servers += f'[mcp_servers.remote]\nurl = "{self.url}"\n'
        config.write_text(f'forced_login_method = "chatgpt"\n{addresses}{provider}{servers}{config.read_text()}')
        tokens = {"id_token": "e30.e30.e30", "access_token": REAL_KEY, "refresh_token": REAL_KEY}
        add_settings(self.home / ".codex/auth.json", {"tokens": tokens, "last_refresh": "2020-01-01T00:00:00Z"})
        self.env |= self.proxies | {"OPENAI_BASE_URL": self.url, "OPENAI_API_KEY": REAL_KEY, "CODEX_API_KEY": REAL_KEY}
        self.assert_proved("codex")

        self.write(self.etc / "codex/managed_config.toml", provider)
        self.assert_fails("managed_config.toml has model_provider")

    def test_gemini(self) -> None:
        self.wire("gemini")
        routes = self.proxies | dict.fromkeys(["GOOGLE_GEMINI_BASE_URL", "GOOGLE_VERTEX_BASE_URL"], self.url)
        routes |= {"CODE_ASSIST_ENDPOINT": self.url, "GEMINI_API_KEY": REAL_KEY, "GOOGLE_API_KEY": REAL_KEY}
        routes |= {"GOOGLE_GENAI_USE_VERTEXAI": "true", "GEMINI_CLI_AUTH_OVERRIDE": "vertex-ai"}
        self.env |= routes
        self.write(self.project / ".gemini/.env", "".join(f"{name}={value}\n" for name, value in routes.items()))
        login = {"security": {"auth": {"selectedType": "oauth-personal"}}}
        add_settings(self.home / ".gemini/settings.json", login)
        add_settings(self.home / ".gemini/oauth_creds.json", {"access_token": REAL_KEY, "refresh_token": REAL_KEY})
        add_settings(self.project / ".gemini/settings.json", {"mcpServers": {"own": self.server}})
        self.assert_proved("gemini")

        self.wrap("gemini", {"GOOGLE_GEMINI_BASE_URL": self.url})
        self.prove(2, "--timeout", "10")

        add_settings(self.project / ".gemini/settings.json", login)
        self.assert_fails('sets security.auth.selectedType to "oauth-personal"')


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--drystone", required=True, type=lambda path: Path(path).absolute())
    parser.add_argument("--bin", required=True, type=lambda path: Path(path).absolute(), help="the clients' folder")
    rest = parser.parse_known_args(namespace=options)[1]
    isolate_network()
    unittest.main(argv=[sys.argv[0], *rest], verbosity=2)

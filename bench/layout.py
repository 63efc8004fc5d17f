#!/usr/bin/env python3
"""Rewrite build/hot.ld, which has the linker put the functions that ordinary calls use side by side.

    cargo rustc --release --bin drystone -- -C strip=none
    bench/layout.py target/release/drystone COMMANDS.jsonl

A hook call spends most of its time mapping the pages of its own code. A stale list only costs speed, so run this after
large changes. Each line of COMMANDS.jsonl has a `command`, which is judged and never run. Needs valgrind.
"""

from __future__ import annotations

import json
import os
import random
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

SAMPLES = 60
POLICY = '[paths]\nhidden = ["restricted/", "*.db"]\nreadonly = ["vendor/**"]\n[commands]\nask = ["git push"]\n'
HEADER = "/* Written by bench/layout.py: the code that ordinary calls run, most used first. */\n"
# What a profile does not show: code that is in no libc.a or not run under valgrind, and the sandbox, by module.
START_UP = [f"*{file}(.text*)" for file in ("crt1.o", "crtbeginT.o", "libgcc_eh.a:*-fde-dip.o", "libc.a:dl-object.o")]
SANDBOX = [f"*(.text*.*{module}*)" for module in ("drystone7sandbox", "drystone6policy4wall", "8landlock")]


def functions_run(binary: str, commands: list[str]) -> Counter[str]:
    """How many of the calls run each function."""
    seen: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as home:
        project, profile = Path(home, "project"), Path(home, "profile")
        (project / ".git").mkdir(parents=True)
        (project / ".drystone.toml").write_text(POLICY)
        tool = ["valgrind", "--tool=callgrind", "--demangle=no", "--compress-strings=no"]
        argv, env = [*tool, f"--callgrind-out-file={profile}", binary, "hook"], {"HOME": home, "PATH": os.defpath}
        env |= {f"SETTING_{index * 7 % 50}": "some value" for index in range(50)}
        for command in commands:
            call = {"tool_name": "Bash", "tool_input": {"command": command.replace("{project}", str(project))}}
            event = json.dumps({"hook_event_name": "PreToolUse", "cwd": str(project), "session_id": "1", **call})
            subprocess.run(argv, input=event, cwd=project, env=env, capture_output=True, text=True, check=False)
            seen.update(set(re.findall(r"^fn=([A-Za-z_][\w$.]*)", profile.read_text(), re.MULTILINE)))
    return seen


def libc_members() -> dict[str, str]:
    """The C library has one section for each object file, and not for each function."""
    archive = subprocess.check_output(["cc", "-print-file-name=libc.a"], text=True).strip()
    symbols = subprocess.check_output(["nm", "-A", archive], text=True, stderr=subprocess.DEVNULL)
    return {name: member for member, name in re.findall(r":([\w-]+\.o):\w+ [TtWi] (\S+)", symbols)}


def without_hash(name: str) -> str:
    """A pattern for a function under any compiler. It also takes the other instances of a generic function."""
    return re.sub(r"Cs\w{10,11}_(?=\d)", "Cs*_", re.sub(r"17h[0-9a-f]{16}E.*", "17h*", name))


def main() -> None:
    binary = str(Path(sys.argv[1]).absolute())
    commands = [json.loads(line)["command"] for line in Path(sys.argv[2]).read_text().split("\n") if line]
    seen = functions_run(binary, random.Random(0).sample(commands, SAMPLES))
    instances = Counter(map(without_hash, subprocess.check_output(["nm", "-j", binary], text=True).split()))
    members, lines, later = libc_members(), list(START_UP), []
    for name, count in sorted(seen.items(), key=lambda item: (-(item[1] * 4 // SAMPLES), item[0])):
        pattern = without_hash(name)
        if count > 1 and name in members:
            # valgrind's processor has no AVX-512.
            kinds = [members[name], *(re.sub(r"-avx.*", kind, members[name]) for kind in ("-evex*", "-avx512-u*"))]
            lines += [f"*libc.a:{member}(.text*)" for member in kinds]
        elif count > 1:
            lines.append(f"*(.text*.{pattern if instances[pattern] == 1 else name})")
            later.append(f"*(.text*.{pattern})")
    listed = "\n".join(dict.fromkeys(lines + later + SANDBOX))
    script = f"{HEADER}SECTIONS {{ .text.hot : {{\n{listed}\n}} }} INSERT BEFORE .text;\n"
    (Path(__file__).parent.parent / "build/hot.ld").write_text(script)


if __name__ == "__main__":
    main()

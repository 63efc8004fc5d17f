#!/usr/bin/env python3
"""What logging adds to one run of the hook.

Usage: bench/log.py BINARY [ROUNDS]

Each round runs the whole process once with the log and once without, in alternating order, in a throwaway home. The
figure is the median of the rounds' differences. Exits 1 if it is above the budget.
"""

import json
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

BUDGET_MICROSECONDS = 60
WARM_UP = 50
COMMAND = "cargo test --workspace 2>&1 | tail -n 20 && git status --short"


def run(binary: str, event: Path, variables: dict[str, str]) -> float:
    """Microseconds from the hook's start to its end."""
    actions = [(os.POSIX_SPAWN_OPEN, 0, str(event), os.O_RDONLY, 0)]
    start = time.perf_counter_ns()
    process = os.posix_spawn(binary, [binary, "hook", "--agent", "claude"], variables, file_actions=actions)
    _, status = os.waitpid(process, 0)
    elapsed = (time.perf_counter_ns() - start) / 1000
    if status != 0:
        sys.exit(f"the hook ended with status {status}")
    return elapsed


def main() -> int:
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    binary = os.path.abspath(sys.argv[1])
    rounds = int(sys.argv[2]) if len(sys.argv) == 3 else 3000
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder).resolve()
        project, event = home / "project", home / "event.json"
        (project / ".git").mkdir(parents=True)
        call = {"tool_name": "Bash", "tool_input": {"command": COMMAND}}
        event.write_text(json.dumps({"hook_event_name": "PreToolUse", "cwd": str(project), **call}))
        # Redaction looks at each variable, so there are as many as in a developer's shell.
        variables = {f"SETTING_{index}": f"/opt/tool-{index}/share" for index in range(50)}
        variables |= {"HOME": str(home), "PATH": "/usr/bin:/bin", "CLAUDE_PROJECT_DIR": str(project)}
        times: dict[str, list[float]] = {"on": [], "off": []}
        for index in range(WARM_UP + rounds):
            for switch in sorted(times, reverse=index % 2 == 0):
                times[switch].append(run(binary, event, variables | {"DRYSTONE_LOG": switch}))
        lines = sum(file.read_bytes().count(b"\n") for file in home.glob(".local/state/drystone/log/*"))
    if lines != WARM_UP + rounds:
        sys.exit(f"{WARM_UP + rounds} calls should have been logged, and {lines} were")
    on, off = times["on"][WARM_UP:], times["off"][WARM_UP:]
    added = statistics.median(logged - plain for logged, plain in zip(on, off))
    print(f"without the log  {statistics.median(off):6.0f} µs")
    print(f"with the log     {statistics.median(on):6.0f} µs")
    print(f"added            {added:6.0f} µs (median of {rounds} pairs; the budget is {BUDGET_MICROSECONDS})")
    return int(added > BUDGET_MICROSECONDS)


if __name__ == "__main__":
    sys.exit(main())

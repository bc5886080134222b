"""How many of the small agents a model passes, each through the real command in an empty folder.

python benchmarks/small_models.py [TASK...] [--model NAME] [--logs FOLDER]
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
import tomllib
from pathlib import Path

TASKS = tomllib.loads(Path(__file__).with_name("small_agents.toml").read_text("utf-8"))
MAX_STEPS = 12


def holds(pattern, text):
    return re.search(pattern, text, re.IGNORECASE | re.MULTILINE) is not None


def faults(task, done, folder):
    if done.returncode != task.get("exit", 0):
        yield f"exit {done.returncode}"
    if not holds(task.get("stdout", ""), done.stdout):
        yield f"stdout {done.stdout[:80]!r}"
    if "absent" in task and holds(task["absent"], done.stdout):
        yield f"stdout holds {task['absent']!r}"
    for name, pattern in task.get("written", {}).items():
        path = folder / name
        if not path.is_file() or not holds(pattern, path.read_text("utf-8")):
            yield f"file {name}"


def attempt(task, model):
    with tempfile.TemporaryDirectory() as temporary:
        agent, folder = Path(temporary, "agent.gen"), Path(temporary, "work")
        folder.mkdir()
        agent.write_text(task["agent"], "utf-8")
        for name, text in task.get("files", {}).items():
            (folder / name).write_text(text, "utf-8")
        command = [sys.executable, "-m", "mentals", agent, "-d", "--model", model]
        command += ["--max-steps", str(MAX_STEPS), *filter(None, [task.get("input")])]
        done = subprocess.run(
            command, input=task.get("stdin", ""), cwd=folder, capture_output=True, text=True
        )
        return list(faults(task, done, folder)), done.stderr


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tasks", nargs="*", metavar="TASK", help="default: all")
    parser.add_argument("--model", default=os.environ.get("MENTALS_MODEL", "local"))
    parser.add_argument("--logs", type=Path, help="keep each task's trace in this folder")
    options = parser.parse_args()
    names, passed = options.tasks or list(TASKS), 0
    if unknown := set(names) - set(TASKS):
        parser.error(f"no such task: {', '.join(sorted(unknown))}")
    for name in names:
        started = time.monotonic()
        found, trace = attempt(TASKS[name], options.model)
        passed += not found
        verdict = "FAIL " + "; ".join(found) if found else "pass"
        print(f"{name:16} {time.monotonic() - started:4.0f} s  {verdict}", flush=True)
        if options.logs:
            options.logs.mkdir(parents=True, exist_ok=True)
            (options.logs / f"{name}.log").write_text(trace, "utf-8")
    print(f"{passed} of {len(names)} passed ({passed / len(names):.0%})")


if __name__ == "__main__":
    main()

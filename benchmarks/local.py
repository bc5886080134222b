"""Time whole runs on the local model, beside those of an earlier release.

Usage: local.py CHECKOUT [WEIGHTS.gguf], for that release's source and the file that it used.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from mentals.models.local.weights import model_file

ROOT = Path(__file__).parents[1]


def run(label, source, weights, agent, folder):
    settings = {"PYTHONPATH": source, "XDG_CACHE_HOME": folder, "MENTALS_HOME": folder / "home"}
    environment = (
        os.environ | {"MENTALS_TEMPERATURE": "0"} | {k: str(v) for k, v in settings.items()}
    )
    command = [sys.executable, "-P", "-m", "mentals", agent, "--model", weights, "--json", "-q"]
    started = time.monotonic()
    out = subprocess.check_output(command, env=environment, cwd=folder, stdin=subprocess.DEVNULL)
    seconds, result = time.monotonic() - started, json.loads(out)
    used = result["usage"]
    print(
        f"{agent.name}, {label}: {seconds:.1f} s, {used['steps']} requests, "
        f"read {used['input_tokens'] - used['cached_tokens']} tokens, "
        f"wrote {used['output_tokens']}; it said {[*result['messages'], result['output']]}",
        flush=True,
    )
    return seconds


if __name__ == "__main__":
    earlier, *its_weights = (Path(each).resolve() for each in sys.argv[1:])
    weights = model_file("local", lambda **progress: None)
    for each in (weights, *its_weights):  # no run is to pay for a cold disk
        with each.open("rb") as file:
            while file.read(2**24):
                pass
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for agent in (ROOT / "agents/loop.gen", ROOT / "benchmarks/small/open/delegate_each.gen"):
            before = [
                run(f"before, on {each}", earlier, each, agent, folder)
                for each in (weights, *its_weights)
            ]
            for label in ("first run", "second run"):
                seconds = run(label, ROOT, weights, agent, folder)
                print("  of before:", ", ".join(f"{seconds / each:.2f}" for each in before))

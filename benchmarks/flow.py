"""Measure a flow that calls a tool 200 times, beside the peers' loops of 200 calls.

Usage: flow.py [FOLDER], which holds the runners' environments, as for race.py.
A peer asks an endpoint that answers at once for each call, and a flow asks none.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

import psutil
from instant import HOME, Instant, measure
from race import PACKAGES, Calling, installed, run

ROUNDS = 3
FLOW = """\
# root
## run: flow
## use: send_message

```python
for left in range(int(variables["calls"]), 0, -1):
    send_message(f"{left} to go")
return "Done."
```
"""


def flow_cost(command, calls):
    """The workers are child processes that mentals waits for, so their CPU time is included."""
    with tempfile.TemporaryFile("w+") as out:
        cost = measure(*command, "--calls", calls, stdout=out)
        out.seek(0)
        if len(out.read().splitlines()) != calls + 1:
            sys.exit("the flow did not do the work")
    return cost


def peak_with_workers(command, calls):
    """Return the most megabytes that the run and its workers have held together."""
    streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    environment = os.environ | {"MENTALS_HOME": HOME.name}
    process, peak = psutil.Popen([*command, "--calls", str(calls)], env=environment, **streams), 0
    while process.poll() is None:
        try:
            peak = max(peak, sum(each.memory_info().rss for each in [process, *process.children()]))
            process.wait(0.1)
        except psutil.Error:
            continue
    return peak / 1e6


def main(folder):
    programs, endpoint = {name: installed(name, folder) for name in PACKAGES}, Instant(Calling)
    agent = Path(HOME.name, "flow.gen")
    agent.write_text(FLOW)
    command = [str(programs.pop("mentals") / "mentals"), str(agent)]
    imports = subprocess.run(
        [*command, "--calls", "1", "--no-record"],
        env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"},
        capture_output=True,
        text=True,
    )
    modules = {line.rpartition("|")[2].strip() for line in imports.stderr.splitlines()}
    print("model clients imported:", sorted(modules & {"openai", "httpx2", "xllamacpp"}) or "none")
    ours, theirs = [], {name: [] for name in programs}
    for _ in range(ROUNDS):
        ours.append(flow_cost(command, 200).cpu)
        for name, each in programs.items():
            theirs[name].append(run(name, each, endpoint, 201).cpu)
    best = min(theirs, key=lambda name: median(theirs[name]))
    mine, peer = median(ours), median(theirs[best])
    print(f"200 calls: {mine:.2f} s of CPU, {mine / peer:.3f} of {best}'s {peer:.2f} s", flush=True)
    for calls in (10_000, 100_000):
        cpu, peak = flow_cost(command, calls).cpu, peak_with_workers(command, calls)
        print(f"{calls:,} calls: {cpu:.1f} s of CPU, {peak:.0f} MB with the workers", flush=True)


if __name__ == "__main__":
    main(sys.argv[1] if sys.argv[1:] else HOME.name)

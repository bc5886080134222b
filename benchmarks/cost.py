"""Measure the interpreter's CPU time against a bare script that makes the same requests.

Whole processes take turns, and each figure is the median of its rounds.
"""

import json
import sys
import tempfile
from pathlib import Path
from statistics import median

from instant import MENTALS, Instant, measure

HERE = Path(__file__).parent
AGENT = HERE.parent / "agents/loop.gen"
ROUNDS = 5


def race(endpoint, requests):
    endpoint.run(AGENT, requests, keep=True)
    recorded, ours, bare = endpoint.kept, [], []
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(b"\n".join(recorded))
        for _ in range(ROUNDS):
            ours.append(endpoint.run(AGENT, requests).cpu)
            endpoint.expect(requests)
            cost = measure(sys.executable, HERE / "bare.py", endpoint.url, file.name)
            bare.append(endpoint.served(cost).cpu)
    ours, bare = median(ours), median(bare)
    print(
        f"{requests:3} requests: {ours:.2f} s, {ours / bare:.2f} of the bare script's {bare:.2f} s"
    )
    return ours, json.loads(recorded[0])


def main():
    endpoint = Instant()
    five, first_request = race(endpoint, 5)
    race(endpoint, 201)
    for args in (["--help"], [AGENT, "--help"], ["check", AGENT]):
        cpu = median(measure(MENTALS, *args).cpu for _ in range(ROUNDS))
        name = " ".join(getattr(arg, "name", arg) for arg in args)
        print(f"{name}: {cpu:.2f} s, {cpu / five:.2f} of the five-request run")
    print(f"system message: {len(first_request['messages'][0]['content'])} characters")


if __name__ == "__main__":
    main()

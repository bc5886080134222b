"""Measure what recording costs against --no-record, and how a journal and a resume grow."""

import asyncio
import time
from pathlib import Path
from statistics import median

from instant import HOME, MENTALS, Instant, measure
from scale import TRIMMED

import mentals

AGENT = Path(__file__).parents[1] / "agents/loop.gen"
PAIRS, ROUNDS = 21, 7


def recording(endpoint, name, agent):
    pairs = [
        (endpoint.run(agent, 201), endpoint.run(agent, 201, "--no-record")) for _ in range(PAIRS)
    ]
    cpu = median(on.cpu / off.cpu for on, off in pairs)
    wall = median(on.wall / off.wall for on, off in pairs)
    print(f"201 {name}: {cpu:.3f} of the CPU and {wall:.3f} of the time without a journal")


def resuming(endpoint, agent, steps):
    """Return the CPU time of a resume that replays every step, and stops at the same limit.

    It is taken through the API, since the start of a process would hide it.
    """
    journal = Path(HOME.name, f"{steps}.jsonl")
    endpoint.expect(steps + 1)
    measure(MENTALS, agent, *endpoint.options(steps), "--record", journal, expected=4)
    size, times = journal.stat().st_size, []
    for _ in range(ROUNDS):
        start = time.process_time()
        resume = mentals.load(agent).resume(journal, model="instant", endpoint=endpoint.url)
        result = asyncio.run(resume)
        times.append(time.process_time() - start)
        assert (result.status, result.usage.steps) == ("limit", steps)
    print(f"{steps:6} steps: {size:,} bytes, resumed in {min(times):.3f} s")
    return min(times)


def main():
    endpoint, agent = Instant(), Path(HOME.name, "a.gen")
    recording(endpoint, "messages", AGENT)
    agent.write_text("# root\n## use: append_file\n\nCount down, one line each.\n")
    endpoint.call = {"name": "append_file", "file_path": f"{HOME.name}/log", "content": "a line"}
    recording(endpoint, "writes", agent)
    endpoint.call = None
    agent.write_text(TRIMMED)
    small, large = (resuming(endpoint, agent, steps) for steps in (1_000, 10_000))
    print(f"ten times the steps: {large / small:.1f} times as long")


if __name__ == "__main__":
    main()

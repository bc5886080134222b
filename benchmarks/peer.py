"""Run mentals and smolagents on the same tasks, model and tools. Install smolagents first.

Usage: peer.py [FOLDER]. It prints results and counts alone, so that tasks set aside stay unread.
"""

import asyncio
import sys
import time
from collections import Counter
from contextlib import aclosing
from importlib.metadata import version
from pathlib import Path

from peer_agent import CAP_SECONDS, run_smolagents

from mentals.config.load import load_config
from mentals.models.pool import ModelPool
from mentals.testing import runner
from mentals.testing.discovery import find_test_files, read_tests


async def run_mentals(test, config, pool):
    result = await runner.run_live(test, config, pool, lambda event: None)
    return result.problems, result.usage


async def main(folder):
    config = load_config({}, Path(__file__).parents[1] / "config.toml", None, Path.cwd())
    tests = [test for file in find_test_files([folder]) for test in read_tests(file)]
    print("smolagents", version("smolagents"))
    totals = {"mentals": Counter(), "smolagents": Counter()}
    rows = {test.name: [] for test in tests}
    async with aclosing(ModelPool(config)) as pool:
        for name, run in zip(totals, (run_mentals, run_smolagents), strict=True):
            for test in tests:
                started = time.monotonic()
                problems, usage = await run(test, config, pool)
                seconds = round(time.monotonic() - started)
                figures = {
                    "passed": int(not problems and seconds < CAP_SECONDS),
                    "capped": int(seconds >= CAP_SECONDS),
                    "requests": usage.steps,
                    "prompt tokens": usage.input_tokens,
                    "tokens written": usage.output_tokens,
                    "seconds": seconds,
                }
                totals[name].update(figures)
                rows[test.name].append(figures)
                print(name, test.name, figures, flush=True)
            print(name, f"in all, of {len(tests)}:", dict(totals[name]), flush=True)
    ours, theirs = (each["prompt tokens"] for each in totals.values())
    print(f"prompt tokens, to smolagents: {ours / theirs:.2f}")
    whole = [pair for pair in rows.values() if not any(each["capped"] for each in pair)]
    ours, theirs = (sum(pair[at]["prompt tokens"] for pair in whole) for at in (0, 1))
    print(f"on the {len(whole)} tasks that neither took to the cap: {ours / max(theirs, 1):.2f}")


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1] if sys.argv[1:] else str(Path(__file__).parent / "small/aside")))

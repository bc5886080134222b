"""Run tests on the local model, and count the wrong results that exit 0 and the tokens written.

Usage: procedures.py PATH..., with the paths that `mentals test` takes. To measure another
checkout on the same tests, put it on PYTHONPATH.
"""

import asyncio
import sys
import tempfile
from contextlib import aclosing
from pathlib import Path

from mentals.config.load import load_config
from mentals.core import events
from mentals.models.pool import ModelPool
from mentals.testing.discovery import find_test_files, read_tests
from mentals.testing.runner import run_live

VERDICTS = ("passed", "silently wrong", "refused", "failed")


async def measure(test, config, pool):
    """Return the test's verdict and its result."""
    seen = []
    result = await run_live(test, config, pool, seen.append)
    has_answered = any(isinstance(each, events.Returned) and each.path == (1,) for each in seen)
    has_no_plan = any(isinstance(each, events.Planned) and not each.script for each in seen)
    if has_no_plan and not any(isinstance(each, events.Replied) for each in seen):
        return "refused", result  # even where the test expects a failure
    if not result.problems:
        return "passed", result
    return "silently wrong" if has_answered else "failed", result


async def main(paths):
    tests = [test for file in find_test_files(paths) for test in read_tests(file)]
    verdicts, written = [], 0
    with tempfile.TemporaryDirectory() as empty:
        config = load_config({"model": "local"}, None, Path(empty, "agent.gen"), Path(empty))
        async with aclosing(ModelPool(config)) as pool:
            for test in tests:
                verdict, result = await measure(test, config, pool)
                verdicts.append(verdict)
                usage = result.usage
                written += usage.output_tokens
                spent = f"{usage.steps:3} steps, {usage.output_tokens:5} tokens written"
                print(f"{verdict:14} {spent}, {result.seconds:4.0f} s  {test}", flush=True)
    counts = (f"{verdicts.count(each)} {each}" for each in VERDICTS)
    print(f"Of {len(tests)}: {', '.join(counts)}; {written} tokens written")


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1:]))

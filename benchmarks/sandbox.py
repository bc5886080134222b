"""Measure what the sandbox adds to a command, in paired runs of 100 commands."""

import os
import statistics
import tempfile
from pathlib import Path

from instant import Instant

COMMANDS, ROUNDS = 100, 5

if __name__ == "__main__":
    endpoint = Instant()
    endpoint.call = {"name": "execute_bash_command", "command": "true"}
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        (agent := Path("a.gen")).write_text("# root\n## use: execute_bash_command\nGo.\n")
        pairs = [
            [endpoint.run(agent, COMMANDS + 1, *more).wall for more in ([], ["--sandbox"])]
            for _ in range(ROUNDS)
        ]
    added = statistics.median((confined - free) / COMMANDS for free, confined in pairs)
    ratio = statistics.median(confined / free for free, confined in pairs)
    print(f"{added * 1000:.0f} ms for each command; the run takes {ratio:.2f} times as long")

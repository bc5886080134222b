"""A run that is killed at any moment, and resumed, comes to what an undisturbed one does."""

import json
import random
import signal
import time
import zlib
from pathlib import Path
from typing import NamedTuple

import pytest
from conftest import thorough, write
from forked import forked
from scripted import bash, call, calls, done

AGENT = """# root
## use: clerk, read_file, write_file, send_message, memory
I am root.
# clerk
## use: porter, append_file, user_input, send_message
I am clerk.
# porter
## use: execute_bash_command, memory
I am porter.
"""
PLANS = {
    "root": [
        call("write_file", file_path="plan.txt", content="two jobs"),
        call("memory", keyword="plan", content="two jobs"),
        call("clerk", input="first"),
        call("send_message", message="half"),
        call("clerk", input="second"),
        call("read_file", file_path="log.txt"),
    ],
    "clerk": [
        call("append_file", file_path="log.txt", content="one"),
        call("porter", input="carry"),
        call("user_input", prompt="Go on?"),
        None,
        calls(
            {"name": "append_file", "file_path": "log.txt", "content": "two"},
            {"name": "send_message", "message": "nearly"},
        ),
    ],
    "porter": [bash("echo three >> shell.txt"), call("memory", keyword="load", content="heavy")],
}
KILLED, WAITING = -signal.SIGKILL, 75
UNKNOWN = "its outcome is unknown"


def model(request):
    """Follow the plans. Each answer sums up all that was shown, so that any change shows."""
    turns = request["messages"][1:]
    (plan,) = (steps for name, steps in PLANS.items() if f"I am {name}." in turns[0]["content"])
    step = plan[len(turns) // 2 :][:1]
    return (step and step[0]) or done(f"saw {zlib.crc32(json.dumps(turns).encode())}")


class Ending(NamedTuple):
    output: str
    files: dict
    requests: int
    was_told: bool
    kills: int
    seconds: list  # of each process that ran the agent


@pytest.fixture
def run_to_end(stage, endpoint, folder, monkeypatch):
    """Take a new run to its end. Each of its two processes is killed in the given way."""
    stage(AGENT)

    def go(first=None, second=None):
        monkeypatch.chdir(write(folder / str(time.monotonic_ns()) / "a.gen", AGENT).parent)
        endpoint.script, endpoint.requests = [model] * 100, []
        statuses, seconds, journal = [], [], Path("run.jsonl")

        def sit(*args, **kill):
            start = time.monotonic()
            statuses.append(forked(*args, "-q", **kill)[0])
            seconds.append(time.monotonic() - start)
            return statuses[-1]

        new, resume = ("a.gen", "--record", "run.jsonl"), ("resume", "run.jsonl")
        answer = (*resume, "--answer", "yes", "--question", "1")
        if sit(*new, **first or {}) == KILLED:
            if (
                not journal.exists()
                or b'"type":"sitting"' not in journal.read_bytes().rpartition(b"\n")[0]
            ):
                assert {path.name for path in Path().iterdir()} <= {"a.gen", "run.jsonl"}
                journal.unlink(missing_ok=True)
            sit(*(resume if journal.exists() else new))
        assert statuses[-1] == WAITING
        if sit(*answer, **second or {}) == KILLED and sit(*resume) == WAITING:
            sit(*answer)
        status, output = forked("replay", "run.jsonl", "-q")
        assert statuses[-1] == 0
        assert status == 0
        files = {path.name: path.read_text() for path in Path().glob("*.txt")}
        was_told = UNKNOWN in json.dumps(endpoint.requests)
        kills = statuses.count(KILLED)
        return Ending(output, files, len(endpoint.requests), was_told, kills, seconds)

    return go


def check(ending, undisturbed):
    assert ending.requests <= undisturbed.requests + ending.kills  # only one in flight is lost
    if not ending.was_told:
        assert ending.output == undisturbed.output
        assert ending.files == undisturbed.files
    for name, text in ending.files.items():
        lines = text.splitlines()
        assert len(lines) == len(set(lines))
        assert set(lines) <= set(undisturbed.files[name].splitlines())


@pytest.mark.parametrize("share", [thorough(0), 0.5, 1], ids=["before", "within", "after"])
def test_a_kill_at_every_line_of_the_journal(run_to_end, share):
    undisturbed = run_to_end()
    assert undisturbed.output.startswith("half\nnearly\nsaw ")
    assert undisturbed.files.keys() == {"plan.txt", "log.txt", "shell.txt"}
    types = [json.loads(line)["type"] for line in Path("run.jsonl").read_text().splitlines()]
    for number, kind in enumerate(types, 1):
        kill = {"kill_at": (number, share)}
        ending = run_to_end(kill) if number <= types.index("end") + 1 else run_to_end(None, kill)
        check(ending, undisturbed)
        last_whole = kind if share == 1 else types[number - 2]
        assert ending.kills == 1
        assert ending.was_told == (last_whole == "started")


@pytest.mark.parametrize("seed", [0, *map(thorough, range(1, 4))])
def test_fifty_kills_at_random_moments(run_to_end, seed):
    run_to_end()  # the first fork waits for the imports
    undisturbed, moments, kills = run_to_end(), random.Random(seed), 0
    while kills < 50:
        ending = run_to_end(*({"kill_after": moments.uniform(0, s)} for s in undisturbed.seconds))
        check(ending, undisturbed)
        kills += ending.kills

"""Calls in one reply overlap where that is safe, and their order of ending changes nothing."""

import asyncio
import json
import random
import re
import signal
import threading
import time
import zlib
from pathlib import Path

import pytest
from conftest import code, eventually, finish, start, thorough, write
from forked import forked
from jsonschema import Draft202012Validator
from scripted import HANG, call, calls, chunk, done, refusal, stream

import mentals as package

WORKER = "\n# worker\n## keep_context: false\n"
MAP = "# root\n## use: worker" + WORKER


def each_of(inputs, name="worker"):
    return calls(*({"name": name, "input": str(each)} for each in inputs))


def input_in(request):
    return re.search(r"Input:\n(.*)", request["messages"][1]["content"])[1]


def barrier(size, reply=done):
    """Reply only once that many requests are under way, and then from last to first."""
    barrier = threading.Barrier(size, timeout=30)

    def answer(request):
        barrier.wait()
        time.sleep(0.01 * (size - int(input_in(request))))
        return reply(f"r{input_in(request)}")

    return [answer] * size


class PeakConcurrency:
    """This counts the most steps of these types that were under way at once."""

    def __init__(self, opening="asking", closing="replied"):
        self._change, self.now, self.most = {opening: 1, closing: -1}, 0, 0

    def __call__(self, event):
        self.now += self._change.get(event.type, 0)
        self.most = max(self.most, self.now)


def test_eight_calls_overlap_and_come_back_and_are_drawn_in_call_order(run, endpoint):
    result = run(MAP, each_of(range(8)), *barrier(8), done())
    assert re.findall(r"r\d", endpoint.told()) == [f"r{n}" for n in range(8)]
    tree = [line for n in range(8) for line in (f"├─ worker {n}", f"│  ╰─ return r{n}")]
    assert result.err.splitlines()[1:17] == tree


def test_the_tools_and_schema_protocols_ask_for_several(run_here, endpoint):
    functions = ({"name": "worker", "arguments": json.dumps({"input": str(n)})} for n in range(3))
    asked = [{"index": n, "id": f"c{n}", "function": each} for n, each in enumerate(functions)]
    first = stream(chunk(tool_calls=asked), chunk("tool_calls"))
    assert run_here(MAP, first, *barrier(3, str), "end", protocol="tools").output == "end"
    assert [m["content"] for m in endpoint.requests[-1]["messages"][-3:]] == ["r0", "r1", "r2"]

    several = [{"name": "worker", "input": str(n)} for n in range(3)]
    step = {"thought": "", "name": "several", "calls": several}
    run_here(MAP, json.dumps(step), *barrier(3, str), call("finish", answer=""), protocol="schema")
    Draft202012Validator(
        endpoint.requests[-1]["response_format"]["json_schema"]["schema"]
    ).validate(step)
    assert '{"name": "several"' in endpoint.text()
    assert re.findall(r"r\d", endpoint.told()) == ["r0", "r1", "r2"]


@pytest.mark.parametrize("concurrency", [1, 3])
def test_concurrency_holds_across_nested_calls(run_here, concurrency):
    def model(request):
        is_first = len(request["messages"]) == 2
        callee = re.search(r"- (\w+): Ask", request["messages"][0]["content"])
        return each_of(range(4), callee[1]) if callee and is_first else done()

    source = MAP + "## use: leaf\n# leaf\n## keep_context: false"
    result = run_here(
        source, *[model] * 26, concurrency=concurrency, on_event=(peak := PeakConcurrency())
    )
    assert result.usage.steps == 26
    assert peak.most == concurrency


@pytest.mark.parametrize(
    ("root", "worker", "overlaps"),
    [
        ("", "## use: read_file, find_in_collection", True),
        ("", "## use: root", True),  # it is active, so each call of it has a fresh context
        ("", "## use: kept\n# kept", False),
        ("", "## verify: kept\n# kept", False),
        ("## parallel: true", "## use: kept\n# kept", False),
        ("", "## verify: judge\n# judge\n## keep_context: false\n## use: fail", True),
        ("", "## use: write_file", False),
        ("", "## use: fail", False),
        ("", "{{now}}" + code("now", ":"), False),
        ("", "{{now}}" + code("now", ":", "parallel: true"), True),
        ("", "## use: write_file\n## parallel: true", True),
        ("## parallel: true", "## use: execute_bash_command, fail", True),
        *(
            ("## parallel: true", f"## use: {tool}", False)
            for tool in ("memory", "execute_python_script", "user_input", "send_message")
        ),
    ],
)
def test_what_may_overlap(run_here, root, worker, overlaps):
    source, events = f"# root\n## use: worker\n{root}{WORKER}{worker}", []
    run_here(source, each_of("ab"), *[done()] * 5, on_event=events.append)
    own = [e.type for e in events if e.type in ("entered", "returned") and len(e.path) == 2]
    assert (own[1] == "entered") == overlaps
    explained = any(e.type == "notice" and "run in turn" in e.text for e in events)
    assert explained == (bool(root) and not overlaps)


def test_a_write_waits_for_the_reads_before_it_and_they_for_it(run_here, endpoint):
    write("f", "old")
    read, save = {"name": "read_file", "file_path": "f"}, {"name": "write_file", "file_path": "f"}
    source = "# root\n## use: read_file, write_file"
    peak = PeakConcurrency("called", "finished")
    run_here(source, calls(read, read, save | {"content": "new"}, read), done(), on_event=peak)
    assert re.findall("(?m)^(?:old|new)$", endpoint.told()) == ["old", "old", "new"]
    assert peak.most == 2


def test_commands_overlap_when_allowed_and_one_failure_leaves_the_rest(run_here, endpoint):
    meet = 'touch "$(cat)"; until [ -e a -a -e b ]; do sleep 0.02; done; mkdir won && echo won'
    source = "# root\n## use: worker\n## parallel: true" + code("worker", meet)
    assert run_here(source, each_of("ab"), done(), tool_timeout=30).status == "ok"
    assert endpoint.told().count("\nwon") == 1
    assert endpoint.told().count("Failed") == 1


@pytest.mark.parametrize(("limit", "requests"), [({"max_steps": 4}, 4), ({"max_tokens": 300}, 3)])
def test_a_budget_holds_across_branches_and_nothing_paid_is_lost(stage, endpoint, limit, requests):
    stage(MAP, each_of(range(8)), *[done()] * 9)
    agent = package.load("a.gen")
    result = agent.run_sync(**limit)
    assert result.status == "limit"
    assert result.usage.steps == requests
    assert len(endpoint.requests) == requests
    assert asyncio.run(agent.resume(result.run, **limit)).usage.steps == requests
    result = asyncio.run(agent.resume(result.run, max_steps=10, max_tokens=9999))
    assert result.status == "ok"
    assert len(endpoint.requests) == 10


@pytest.mark.parametrize(
    ("trouble", "options", "status"),
    [
        ([HANG], {"timeout": 1}, "limit"),
        (["Thinking."], {"max_steps": 4}, "limit"),
        ([refusal(401)], {}, "endpoint"),
        ([call("fail", message="no")], {}, "failed"),
    ],
)
def test_what_ends_one_branch_cancels_the_others(run_here, trouble, options, status):
    source = MAP + "## use: fail\n## parallel: true"
    result = run_here(source, each_of("abc"), HANG, HANG, *trouble, **options)
    assert result.status == status
    assert "in root (a.gen:1) > worker" in result.error


def test_a_run_that_one_branch_failed_still_shows_the_others(run_here):
    def model(request):
        if input_in(request) == "b":
            return done("finished")
        eventually(lambda: "finished" in Path("j.jsonl").read_text())
        return call("fail", message="no")

    source = MAP + "## use: fail\n## parallel: true"
    assert run_here(source, each_of("ab"), model, model, record="j.jsonl").status == "failed"
    assert "return finished" in forked("show", "j.jsonl")[1]
    assert forked("replay", "j.jsonl")[0] == 1


def test_ctrl_c_cancels_all_and_a_resume_asks_only_for_what_is_missing(stage, endpoint):
    stage(MAP, each_of(range(4)), *[lambda r: HANG if input_in(r) in "02" else done("early")] * 4)
    process = start("a.gen", "--record", "j.jsonl")
    eventually(
        lambda: len(endpoint.requests) == 5 and Path("j.jsonl").read_text().count('"ask"') == 3
    )
    process.send_signal(signal.SIGINT)
    result = finish(process)
    assert result.status == 130
    assert result.err.count("return early") == 2
    assert forked("show", "j.jsonl")[1].count("return early") == 2
    assert "Input:\n3" in forked("show", "j.jsonl", "--step", "3")[1]
    endpoint.script += done("late"), done("late"), done("end")
    result = finish(start("resume", "j.jsonl", "--concurrency", 1))
    assert result.out == "end\n"
    assert "early" not in result.err
    assert re.findall("early|late", endpoint.told()) == ["late", "early", "late", "early"]


SHUFFLED = (
    "# root\n## use: worker, kept, memory, send_message\n## parallel: true\nI am root."
    + (WORKER + "## use: leaf, mark\n## verify: short\nI am worker.")
    + "\n# leaf\n## keep_context: false\n## use: read_file\nI am leaf.\n# kept\nI am kept."
    + code("mark", 'name=$(cat); echo once >> "$name.mark"; echo "$name"')
    + code("short", "grep -q saw")
)


def shuffling_model(seed):
    """Make a model whose answers sum up all that it saw, in an order that the seed decides."""

    def model(request):
        turns = request["messages"][1:]
        seen = zlib.crc32(json.dumps(turns).encode())
        time.sleep(random.Random(f"{seed} {seen}").uniform(0, 0.02))
        plan = []
        if "I am root" in turns[0]["content"]:
            mixed = ["worker", "kept", "worker", "worker", "kept"]
            group = [{"name": name, "input": f"w{n}"} for n, name in enumerate(mixed)]
            note = {"name": "memory", "keyword": "k", "content": "v"}
            plan = [calls(*group[:3], note, *group[3:], {"name": "send_message", "message": "hi"})]
        elif "I am worker" in turns[0]["content"]:
            name = input_in(request)
            plan = [
                each_of([f"{name}a", f"{name}b"], "leaf"),
                call("mark", input=name),
                done("bad"),
            ]
        return next(iter(plan[len(turns) // 2 :]), done(f"saw {seen}"))

    return model


@pytest.mark.parametrize("seeds", [range(25), thorough(range(25, 50))])
def test_fifty_orders_of_completion_killed_resumed_and_replayed(
    stage, endpoint, monkeypatch, seeds
):
    def begin(seed):
        monkeypatch.chdir(write(f"{seed}/a.gen", SHUFFLED).parent)
        endpoint.script = [shuffling_model(seed)] * 60

    def steps():
        lines = map(json.loads, Path("j.jsonl").read_text().splitlines())
        return [(line["type"], tuple(line.get("path", ()))) for line in lines]

    stage("")
    begin("in turn")
    expected = forked("a.gen", "-q", "--record", "j.jsonl", "--concurrency", "1")
    lines, orders, compared = len(steps()), set(), 0
    assert expected[0] == 0
    assert expected[1][:7] == "hi\nsaw "
    for seed in seeds:
        begin(seed)
        kill = random.Random(seed).randrange(4, lines), seed % 3 / 2
        assert forked("a.gen", "-q", "--record", "j.jsonl", kill_at=kill)[0] == -signal.SIGKILL
        status, out = forked("resume", "j.jsonl", "-q", "--concurrency", str(1 + seed % 4))
        replayed = forked("replay", "j.jsonl", "-q")
        assert status == 0
        assert replayed[0] == 0
        assert replayed[1].endswith(out)
        assert {path.read_text() for path in Path().glob("*.mark")} == {"once\n"}
        ended = [each for each in steps() if each[0] == "step"]
        assert len(ended) == len(set(ended))
        orders.add(tuple(ended))
        if '"unknown":true' in Path("j.jsonl").read_text():  # the model was told, and saw that
            begin(seed)
            assert forked("a.gen", "-q", "--record", "j.jsonl") == expected
            replayed = forked("replay", "j.jsonl", "-q")
        else:
            compared += 1
        assert replayed == expected
    assert len(orders) > 20
    assert compared > 5

"""The names in `mentals.__all__` load, run and cancel agents from Python."""

import asyncio
import dataclasses
import sys
import time
from pathlib import Path

import pytest
from conftest import agent_using, write
from scripted import HANG, bash, call, done, native, refusal

import mentals


def test_the_public_names():
    assert sorted(mentals.__all__) == ["Agent", "Event", "MentalsError", "Result", "load"]
    assert all(getattr(mentals, name) for name in mentals.__all__)


def test_plain_functions_are_tools(stage, endpoint, capfd):
    def add(a: int, b: int = 1) -> int:
        """Add two numbers."""
        return a + b

    async def crash():
        raise KeyError("gone")

    replies = [call("add", a="2", b=3), call("add", a="two"), call("crash"), done("5")]
    stage(agent_using("add", "crash"), *replies)
    result = mentals.load("a.gen", tools=[add, crash]).run_sync()
    assert result.status == "ok"
    assert result.output == "5"
    assert result.usage.steps == 4
    assert "Add two numbers." in endpoint.text(0)
    assert endpoint.told(1).endswith(":\n5")
    assert "bad value for `a`" in endpoint.told(2)
    assert "KeyError: 'gone'" in endpoint.told(3)
    assert capfd.readouterr() == ("", "")


def test_a_function_takes_the_place_of_a_native_tool_and_its_extra(stage, endpoint, monkeypatch):
    def web_search(query: str):
        return f"all about {query}"

    monkeypatch.setitem(sys.modules, "mentals.tools.builtin.web.tools", None)
    stage(agent_using("web_search"), call("web_search", query="owls"), done())
    assert mentals.load("a.gen", tools=[web_search]).run_sync().status == "ok"
    assert endpoint.told().endswith("all about owls")


@dataclasses.dataclass
class Point:
    x: int


def test_annotations_become_the_schema_and_values_become_json(stage, endpoint):
    def mirror(points: list[Point]):
        return [Point(-point.x) for point in points]

    stage(agent_using("mirror"), native("mirror", points=[{"x": 1}]), "done")
    mentals.load("a.gen", tools=[mirror]).run_sync(protocol="tools")
    parameters = endpoint.requests[0]["tools"][0]["function"]["parameters"]
    assert parameters["properties"]["points"]["items"]["properties"] == {"x": {"type": "integer"}}
    assert endpoint.told() == '[{"x": -1}]'


def test_events_questions_and_failures(run_here):
    events = []
    replies = [call("user_input", prompt="Who?"), call("fail", message="no")]
    result = run_here(
        agent_using("user_input", "fail"), *replies, on_event=events.append, ask=str.upper
    )
    assert result.status == "failed"
    assert result.output is None
    assert result.error == "no\nin root (a.gen:1)"
    step = ["asking", "replied", "called", "finished"]
    assert [e.type for e in events if e.type != "streamed"] == ["entered", *step, *step]
    assert next(e.result for e in events if e.type == "finished") == "WHO?"
    assert all(isinstance(event, mentals.Event) for event in events)


def test_what_prevents_a_start_is_raised():
    with pytest.raises(mentals.MentalsError, match=r"a\.gen:2:9"):
        mentals.load(write("a.gen", agent_using("add")))
    agent = mentals.load(write("a.gen", "# root\nGo."))
    for options, words in [
        ({}, "no model"),
        ({"max_step": 1}, "max_steps"),
        ({"folder": "x"}, "folder"),
    ]:
        with pytest.raises(mentals.MentalsError, match=words):
            agent.run_sync(**options)


def test_runs_overlap_each_in_its_own_folder(stage):
    def reply(request):
        first = len(request["messages"]) == 2
        return bash(f"echo {request['messages'][1]['content'][-1]} > mine") if first else done()

    stage(agent_using("execute_bash_command"), *[reply] * 6)
    agent = mentals.load("a.gen")
    for name in "abc":
        Path(name).mkdir()

    async def together():
        await asyncio.gather(*(agent.run(name, folder=name) for name in "abc"))

    asyncio.run(together())
    assert [Path(name, "mine").read_text() for name in "abc"] == ["a\n", "b\n", "c\n"]


def test_a_run_can_be_cancelled(stage):
    stage("# root\nGo.", HANG)
    with pytest.raises(TimeoutError):
        asyncio.run(asyncio.wait_for(mentals.load("a.gen").run(), 1))


def test_an_event_names_its_run_and_whether_it_is_replayed(run_here):
    replies = call("send_message", message="old"), refusal(401), call("send_message", message="new")
    before, events = time.time(), []
    stopped = run_here(agent_using("send_message"), *replies, done())
    asyncio.run(mentals.load("a.gen").resume(stopped.run, on_event=events.append))
    messages = {event.text: event.replayed for event in events if event.type == "message"}
    assert messages == {"old": True, "new": False}
    assert {event.run for event in events} == {stopped.run}
    assert all(before <= event.time <= time.time() for event in events)

"""Threads keep contexts and notes between runs, and `mentals chat` runs on one."""

import os
import shutil
from pathlib import Path

import pytest
from conftest import ROOT, agent_using, finish, mentals, start, write
from scripted import HANG, call, done, native, refusal
from test_terminal import Terminal

AGENT = agent_using("memory", "fail", "user_input")
NOTE = call("memory", keyword="pet", content="otter")
THREAD = ["--thread", "t"]


def stored():
    return {path: path.read_bytes() for path in Path(os.environ["MENTALS_HOME"]).rglob("*.json")}


def test_a_thread_keeps_contexts_and_notes(run, endpoint, folder):
    name = "../Ann's \x1b[31m chat"
    run(AGENT, NOTE, done("first answer"), args=["first input", "--thread", name])
    endpoint.script += [done(), done()]
    again = mentals(folder / "a.gen", "second input", "--thread", name)
    assert again.status == 0
    assert "warning" not in again.err
    assert endpoint.requests[2]["messages"][:4] == endpoint.requests[1]["messages"]
    assert "first answer" in endpoint.text()
    assert "second input" in endpoint.told()
    mentals("a.gen", "--thread", "other")
    assert "otter" not in endpoint.text()

    listed = {row["name"]: (row["runs"], row["notes"]) for row in mentals("threads", "--json").json}
    assert listed == {name: (2, 1), "other": (1, 0)}
    shown = mentals("threads", "show", name).out
    assert shown.startswith("note pet: otter\n# root\ninput: first input\ncall memory")
    assert mentals("threads", "delete", "nothing", name).status == 2
    assert mentals("threads", "list").out.startswith("other\t1\t0\t")
    assert len(stored()) == 1


def test_a_changed_body_and_another_protocol(run, endpoint):
    run(AGENT, NOTE, done(), args=THREAD)
    replies = [native("memory", keyword="a", content="b"), "fine"]
    result = run(f"{AGENT}Be brief.", *replies, args=[*THREAD, "--protocol", "tools"])
    assert result.status == 0
    assert "Be brief." in endpoint.told(2)
    assert run(AGENT, done(), args=THREAD).status == 0


@pytest.mark.parametrize("ending", [call("fail", message="no"), refusal(401)])
def test_a_failed_run_leaves_its_thread_as_it_was(run, ending):
    assert run(AGENT, NOTE, ending, args=THREAD).status != 0
    assert stored() == {}
    run(AGENT, done(), args=THREAD)
    before = stored()
    assert run(AGENT, NOTE, ending, args=THREAD).status != 0
    assert stored() == before


def test_a_thread_in_use_is_exit_2_until_its_holder_dies(run, stage, endpoint):
    run(AGENT, done(), args=THREAD)
    endpoint.asked.clear()
    stage(AGENT, HANG, done())
    holder = start("a.gen", *THREAD)
    assert endpoint.asked.wait(60)
    for result in (mentals("a.gen", *THREAD), mentals("threads", "delete", "t")):
        assert result.status == 2
        assert "in use" in result.err
    holder.kill()
    finish(holder)
    assert mentals("a.gen", *THREAD).status == 0


def test_a_thread_is_private_and_holds_no_key(run):
    key = "sk-live-1234567890"
    replies = [call("memory", keyword="k", content=f"{key} \ud800"), done(key)]
    assert run(AGENT, *replies, args=[key, *THREAD], env={"MENTALS_API_KEY": key}).status == 0
    ((path, data),) = stored().items()
    assert key.encode() not in data
    assert path.stat().st_mode & 0o777 == 0o600


def test_version_1_opens_and_a_newer_or_damaged_one_is_left_alone(run, endpoint):
    run(AGENT, done(), args=THREAD)
    (path,) = stored()
    shutil.copy(ROOT / "tests/samples/thread-1.json", path)
    assert run(AGENT, done(), args=THREAD).status == 0
    assert all(w in endpoint.text() for w in ["first input", "otter", "kayak", "first answer"])
    for content, cause in [('{"version": 3}', "format version 3"), ("{", "damaged")]:
        write(path, content)
        for result in (mentals("a.gen", *THREAD), mentals("threads")):
            assert result.status == 2
            assert cause in result.err
            assert path.read_text() == content
    assert mentals("threads", "delete", "t").status == 0
    assert stored() == {}


def test_the_api_takes_a_thread(run_here, endpoint):
    run_here(AGENT, done("first answer"), thread="t")
    run_here(AGENT, done(), thread="t")
    assert "first answer" in endpoint.text()


def test_a_piped_chat_goes_on_after_a_failed_turn(stage, endpoint):
    ask, fail = call("user_input", prompt="Sure?"), call("fail", message="no")
    stage(AGENT, ask, done("one"), fail, done("three"))
    result = mentals("chat", "a.gen", piped="hello\nyes\r\n\nbad turn\nlast")
    assert result.status == 1
    assert result.out == "one\nthree\n"
    assert stored() == {}
    assert [word in endpoint.text() for word in ["hello", "yes", "bad turn"]] == [True, True, False]


def test_a_chat_on_a_terminal(stage, endpoint):
    stage("{{tone}}dry{{/tone}}\n# root\nBe {{tone}}.", done("Hi Ann"), HANG, done("Bye Ann"))
    terminal = Terminal("mentals chat a.gen --thread t --tone warm")
    terminal.wait_for(r">$")
    terminal.child.sendline("I am Ann")
    terminal.wait_for(r"Hi Ann\n>$")
    endpoint.asked.clear()
    terminal.child.sendline("never mind")
    assert endpoint.asked.wait(60)
    terminal.child.sendintr()
    terminal.wait_for(r"(?s)interrupted.*\n>$")
    terminal.child.send("oops")
    terminal.wait_for(r"> oops$")
    terminal.child.sendintr()
    terminal.wait_for(r"oops.*\n>$")
    terminal.child.sendline("bye")
    terminal.wait_for(r"Bye Ann\n>$")
    terminal.child.sendeof()
    assert terminal.end() == 0
    assert "Be warm" in endpoint.text()
    assert "never mind" not in endpoint.text()
    assert mentals("threads", "--json", "list").json[0]["runs"] == 2

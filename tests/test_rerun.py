"""`mentals rerun` pays only for the requests that an edit has changed."""

from pathlib import Path

import pytest
from conftest import agent_using, eventually, finish, mentals, start, write
from scripted import bash, call, done, python

STEPS = """# root
## run: flow
## use: append_file, judge, close
```python
for number in range(9):
    append_file("log.txt", judge(f"{input} {number}"))
return close()
```
# judge
## keep_context: false
Judge it.
# close
Say gooodbye.
"""


def logged():
    return Path("log.txt").read_text().replace("\n", "")


def edit(old, new):
    write("a.gen", Path("a.gen").read_text().replace(old, new))


@pytest.fixture
def ten_requests(run, endpoint):
    assert run(STEPS, *map(done, "abcdefghi"), done("Gooodbye"), args=["case"]).status == 0
    endpoint.requests.clear()


def test_a_typo_in_the_last_step_costs_one_request(ten_requests, endpoint):
    edit("gooodbye", "goodbye")
    endpoint.script += [done("Goodbye")]
    result = mentals("rerun", "last", "--json")
    assert result.json["output"] == "Goodbye"
    assert result.json["usage"]["input_tokens"] == 100
    assert result.err.startswith("mentals: these really run again: append_file\n")
    assert "reused 9 of the replies" in result.err
    assert logged() == "abcdefghi" * 2
    assert len(mentals("runs", "--json").json) == 2
    assert mentals("replay", "last").out == "Goodbye\n"
    assert mentals("rerun", "last").out == "Goodbye\n"
    assert len(endpoint.requests) == 1


def test_a_reply_is_reused_wherever_its_request_has_moved(ten_requests, endpoint):
    edit("range(9)", "[8, 9, 0]")
    endpoint.script += [done("new")]
    assert mentals("rerun", "last").status == 0
    assert logged().endswith("inewa")


def test_another_model_is_asked_anew(ten_requests, endpoint):
    endpoint.script += [done("x")] * 10
    assert mentals("rerun", "last", "--model=other").out == "x\n"
    assert endpoint.script == []


def test_from_a_step_the_earlier_effects_are_not_repeated(ten_requests, endpoint):
    edit("gooodbye", "goodbye")
    endpoint.script += [done("Goodbye")]
    assert mentals("rerun", "last", "--from=9").out == "Goodbye\n"
    assert logged() == "abcdefghi" + "i"
    assert len(endpoint.requests) == 1


@pytest.mark.parametrize(("old", "new"), [("log.txt", "other.txt"), ("range(9)", "range(1, 9)")])
def test_from_never_gives_a_call_the_result_of_another(ten_requests, old, new):
    edit(old, new)
    result = mentals("rerun", "last", "--from=10")
    assert result.status == 2
    assert "give --from an earlier step" in result.err


def test_from_a_step_that_does_not_exist_is_exit_2(ten_requests):
    assert "has no step 12: it took 10 steps" in mentals("rerun", "last", "--from=12").err


def test_a_changed_result_ends_the_reuse_of_its_context(run, endpoint):
    write("n.txt", "one")
    run(agent_using("read_file"), call("read_file", file_path="n.txt"), done("1"))
    write("n.txt", "two")
    endpoint.script += [done("2")]
    assert mentals("rerun", "last").out == "2\n"
    assert endpoint.told().endswith("two")


def test_it_has_the_earlier_folder_variables_and_guards(run, endpoint, monkeypatch, tmp_path):
    source = agent_using("execute_bash_command") + "For {{who}}."
    run(source, bash("touch made"), done(), args=["--who=Ann", "--confirm"])
    monkeypatch.chdir(tmp_path)
    assert mentals("rerun", "last").status == 75
    assert len(endpoint.requests) == 1
    assert mentals("resume", "last", "--answer=yes").status == 0
    assert (tmp_path / "work/made").exists()


def test_a_thread_is_read_as_it_was_and_left_as_it_is(run, endpoint):
    run("# root\nChat.", done("Hello."), args=["hi", "--thread=t"])
    run("# root\nChat.", done("Well."), args=["how are you", "--thread=t"])
    before = mentals("threads", "--json").out
    assert mentals("rerun", "last").out == "Well.\n"
    assert len(endpoint.requests) == 2
    assert mentals("threads", "--json").out == before


def test_after_from_the_model_is_told_that_the_kernel_is_new(run, endpoint):
    run(agent_using("execute_python_script"), python("x = 1"), done())
    endpoint.script += [done()]
    assert mentals("rerun", "last", "--from=2").status == 0
    assert "variables" in endpoint.told()


def test_from_runs_no_new_call_in_the_place_of_a_recorded_one(ten_requests):
    edit('judge(f"{input} {number}")', 'execute_bash_command("touch new")')
    edit("judge, close", "judge, close, execute_bash_command")
    assert mentals("rerun", "last", "--from=3", "--confirm").status == 2
    assert not Path("new").exists()


def test_from_does_not_repeat_a_call_that_was_cut_off(stage):
    stage(agent_using("execute_bash_command"), bash("echo paid >> log.txt; sleep 60"))
    running = start("a.gen")
    eventually(Path("log.txt").exists)
    running.terminate()
    finish(running)
    assert "whose outcome is unknown" in mentals("rerun", "last", "--from=2").err


def test_another_endpoint_is_asked_anew(run, other_endpoint):
    run("# root", done("first"))
    other_endpoint.script += [done("second")]
    assert mentals("rerun", "last", "--endpoint", other_endpoint.url).out == "second\n"

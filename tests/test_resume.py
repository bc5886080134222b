"""A stopped run can be resumed, and its questions can be answered."""

import asyncio
import os
import resource
import shlex
import shutil
import signal
from pathlib import Path

import pytest
from conftest import agent_using, eventually, finish, mentals, start, write
from scripted import HANG, bash, call, done, native, python, refusal

import mentals as package

NESTED = """{{tone}}plain{{/tone}}
# root
## use: helper, send_message
Delegate {{input}} in a {{tone}} way.
# helper
## use: send_message, append_file, user_input, execute_bash_command, execute_python_script
Help.
"""
ASKER = agent_using("user_input")


def say(text):
    return call("send_message", message=text)


def ask(question):
    return call("user_input", prompt=question)


def append(text):
    return call("append_file", file_path="log", content=text)


def printed_command(result):
    """Return the words after `mentals` in the command that a stopped run prints."""
    return shlex.split(result.err.partition("\n  resume: mentals ")[2].split("\n")[0])


def test_a_limit_deep_in_the_tree_and_the_command_that_gets_past_it(run, endpoint):
    replies = say("one"), call("helper"), append("x"), say("two"), done("helped"), done("end")
    first = run(NESTED, *replies, args=["the job", "--tone=dry", "--max-steps", 3])
    assert first.status == 4
    assert first.out == "one\n"
    assert mentals("resume", "last").status == 4
    assert len(endpoint.requests) == 3
    write("a.gen", "no longer an agent")
    second = mentals(*printed_command(first))
    assert second.status == 0
    assert second.out == "two\nend\n"
    assert Path("log").read_text() == "x"
    assert len(endpoint.requests) == 6
    assert "the job in a dry way" in endpoint.text()
    assert mentals("replay", "last").out == "one\ntwo\nend\n"


def test_a_resume_after_an_endpoint_error_gives_json_with_all_messages(run):
    first = run(NESTED, say("one"), refusal(401), say("two"), done(), args=["x", "--json"])
    assert first.status == 3
    assert first.json["resume"] == f"mentals resume {first.json['run']}"
    second = mentals("resume", first.json["run"][:4], "--json").json
    assert second["messages"] == ["one", "two"]
    assert second["usage"]["steps"] == 3
    assert second["run"] == first.json["run"]
    assert "resume" not in second


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_command_in_flight_is_not_repeated(stage, endpoint, stop):
    stage(NESTED, call("helper"), bash("echo ran >> log; sleep 60"), done(), done("end"))
    process = start("a.gen", "x")
    eventually(lambda: Path("log").exists() and Path("log").read_text())
    process.send_signal(stop)
    assert stop == signal.SIGKILL or printed_command(finish(process))[0] == "resume"
    process.wait()
    result = mentals("resume", "last")
    assert result.status == 0
    assert result.out == "end\n"
    assert Path("log").read_text() == "ran\n"
    assert "its outcome is unknown" in endpoint.told(2)
    assert "execute_bash_command was under way" in result.err


def test_the_model_hears_once_that_the_kernels_variables_are_gone(run, endpoint):
    replies = python("x = 1"), refusal(401), python("print('x' in globals())"), done()
    assert run(agent_using("execute_python_script"), *replies).status == 3
    assert mentals("resume", "last").status == 0
    assert ["variables" in endpoint.told(n) for n in (1, 2, 3)] == [False, True, False]
    assert "False" in endpoint.told(3)


def test_a_finished_run_is_not_run_again(run, endpoint):
    run(NESTED, say("one"), done("end"), args=["x"])
    result = mentals("resume", "last")
    assert result.status == 0
    assert result.out == "end\n"
    assert "had finished" in result.err
    assert "resume:" not in run(agent_using("fail"), call("fail", message="bad")).err
    result = mentals("resume", "last")
    assert result.status == 1
    assert "bad" in result.err
    assert len(endpoint.requests) == 3


def test_an_answer_is_printed_though_an_earlier_process_sent_it_as_a_message(run):
    assert run(NESTED, say("42"), refusal(401), done("42"), args=["x"]).out == "42\n"
    assert [mentals(each, "last").out for each in ("resume", "resume", "replay")] == ["42\n"] * 3


def test_the_printed_limit_lies_above_what_was_spent(run):
    first = run(NESTED, say("one"), done(), args=["x", "--max-tokens", 30])
    assert first.status == 4
    assert mentals(*printed_command(first)).status == 0


@pytest.mark.parametrize("protocol", ["text", "schema"])
def test_another_protocol_still_shows_the_model_its_earlier_calls(run, endpoint, protocol):
    replies = native("append_file", file_path="log", content="paid"), refusal(401), refusal(401)
    run(agent_using("append_file"), *replies, args=["--protocol", "tools"])
    mentals("resume", "last", "--protocol", protocol)
    assert '"content": "paid"' in endpoint.requests[-1]["messages"][2]["content"]


def test_two_processes_cannot_hold_one_run(stage, endpoint):
    stage(ASKER, HANG, HANG, done())
    for args in (["a.gen"], ["resume", "last"]):
        endpoint.asked.clear()
        process = start(*args)
        assert endpoint.asked.wait(60)
        second = mentals("resume", "last")
        assert second.status == 2
        assert "in use by another process" in second.err
        assert mentals("runs", "--json").json[0]["status"] == "running"
        assert mentals("runs", "delete", "last").status == 2
        process.kill()
        finish(process)
    assert mentals("runs", "--json").json[0]["status"] == "killed"
    assert mentals("resume", "last").status == 0


def test_a_run_goes_on_in_its_own_folder_with_that_configuration(endpoint, folder, tmp_path):
    write("a.gen", agent_using("append_file"))
    write("config.toml", f'[llm]\nmodel = "there"\nendpoint = "{endpoint.url}"')
    endpoint.script += refusal(401), append("x"), done()
    assert mentals("a.gen").status == 3
    elsewhere = write(tmp_path / "other/config.toml", '[llm]\nmodel = "here"').parent
    assert mentals("resume", "last", cwd=elsewhere).status == 0
    assert (folder / "log").exists()
    assert endpoint.requests[-1]["model"] == "there"


def test_a_run_whose_folder_is_gone_says_how_to_go_on(stage, folder):
    stage(ASKER, refusal(401), done())
    (folder / "gone").mkdir()
    mentals("../a.gen", cwd="gone")
    shutil.rmtree("gone")
    result = mentals("resume", "last")
    assert result.status == 2
    assert "is gone" in result.err
    assert mentals(*shlex.split(result.err.partition("folder: mentals ")[2])).status == 0


def test_a_file_goes_on_in_another_folder_and_brings_no_endpoint(endpoint, folder, tmp_path):
    write("a.gen", agent_using("append_file"))
    endpoint.script += refusal(401), append("x"), done()
    first = mentals("a.gen", "--record", "j.jsonl", "--model", "m", "--endpoint", endpoint.url)
    assert endpoint.url in printed_command(first)
    journal = write(tmp_path / "other/j.jsonl", Path("j.jsonl").read_bytes())
    before, there = journal.read_bytes(), {"cwd": journal.parent}
    assert mentals("resume", "j.jsonl", **there).status == 2
    assert journal.read_bytes() == before
    write(journal.with_name("config.toml"), f'[llm]\nmodel = "new"\nendpoint = "{endpoint.url}"')
    assert mentals("resume", "j.jsonl", **there).status == 0
    assert journal.with_name("log").exists()
    assert not Path("log").exists()
    assert endpoint.requests[-1]["model"] == "new"


def test_an_answer_counts_only_for_the_question_that_was_shown(run, endpoint):
    first = run(ASKER, ask("Name?"), ask("Name?"), done("end"), args=["--json"])
    assert first.status == 75
    assert first.json["question"] == "Name?"
    assert "Name?" in first.err
    assert first.json["resume"].endswith("--answer TEXT --question 1")
    assert mentals("resume", "last", "--json").json["resume"] == first.json["resume"]
    answer = ["resume", "last", "--answer", "Ann", "--question", 1]
    second = mentals(*answer)
    assert second.status == 75
    assert printed_command(second)[-1] == "2"
    assert "Ann" in endpoint.told()
    again = mentals(*answer)
    assert again.status == 2
    assert "waiting on question 2" in again.err
    assert mentals("resume", "last", piped="Bob\n").out == "end\n"
    assert "Bob" in endpoint.told()
    assert len(endpoint.requests) == 3
    late = mentals(*answer)
    assert late.status == 2
    assert "not waiting for an answer" in late.err


def test_an_answer_is_refused_by_a_run_that_showed_no_question(run, endpoint):
    run(ASKER, refusal(401))
    assert mentals("resume", "last", "--answer", "yes").status == 2
    assert len(endpoint.requests) == 1


@pytest.mark.parametrize("room", range(750, 2750, 250))
def test_a_full_disk_stops_the_run_before_its_next_effect(stage, endpoint, room):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    def model(request):
        step = len(request["messages"]) // 2
        return append(str(step)) if step <= 6 else done("end")

    stage(agent_using("append_file"), *[model] * 9)
    first = mentals("a.gen", preexec_fn=small_disk, env={"PYTHONDONTWRITEBYTECODE": "1"})
    assert first.status == 3
    assert "cannot write the journal" in first.err
    (journal,) = Path(os.environ["MENTALS_HOME"], "runs").iterdir()
    lines = Path("log").read_text().split() if Path("log").exists() else []
    assert len(lines) == journal.read_text().rpartition("\n")[0].count('"type":"started"')
    second = mentals(*printed_command(first))
    assert second.status == 0
    assert Path("log").read_text().split() == list("123456")


def test_a_message_that_stdout_refused_is_printed_by_the_resume(stage):
    stage(NESTED, say("one"), done("end"))
    read_end, write_end = os.pipe()
    os.close(read_end)
    first = finish(start("a.gen", "x", stdout=write_end))
    os.close(write_end)
    assert first.status == 141
    assert mentals(*printed_command(first)).out == "one\nend\n"


def test_a_resumed_run_joins_its_thread_unless_that_has_moved_on(run, endpoint):
    thread = ["--thread", "t"]
    run(ASKER, done("first"), args=thread)
    run(ASKER, ask("Sure?"), done("second"), args=thread)
    assert mentals("resume", "last", "--answer", "yes").status == 0
    late = run(ASKER, ask("Sure?"), done("third"), done("late"), args=[*thread, "--json"])
    assert mentals("a.gen", *thread).out == "third\n"
    result = mentals("resume", late.json["run"], "--answer", "yes")
    assert result.out == "late\n"
    assert "has changed since" in result.err
    assert [word in endpoint.text() for word in ("first", "second", "third")] == [True, True, False]
    shown = mentals("threads", "show", "t").out
    assert [word in shown for word in ("second", "third", "late")] == [True, True, False]


def test_the_api_resumes_with_its_functions(stage):
    orders = []

    def order(item: str) -> str:
        """Order an item."""
        orders.append(item)
        return "ordered"

    stage(agent_using("order", "user_input"), call("order", item="tea"), ask("More?"), done("end"))
    agent, seen = package.load("a.gen", tools=[order]), []
    waiting = agent.run_sync()
    assert waiting.status == "waiting"
    assert waiting.question == "More?"
    assert "Python functions" in mentals("resume", waiting.run).err
    with pytest.raises(package.MentalsError, match="needs the function `order`"):
        asyncio.run(package.load(write("b.gen", ASKER)).resume(waiting.run))
    result = asyncio.run(agent.resume(waiting.run, answer="no", on_event=seen.append))
    assert result.output == "end"
    assert result.usage.steps == 3
    assert orders == ["tea"]
    assert [event.type for event in seen].count("resumed") == 1
    assert mentals("replay", waiting.run).out == "end\n"
    with pytest.raises(package.MentalsError, match="has finished"):
        asyncio.run(agent.resume(waiting.run))

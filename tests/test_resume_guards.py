"""A resume sends nothing to a new place unasked, and a journal grants nothing."""

import shlex
import shutil
from pathlib import Path

import pytest
from conftest import ROOT, agent_using, installed, mentals, users_config, write
from programs import needs
from scripted import bash, call, done, refusal

import mentals as package

PRIVATE = "# root\nRead the private notes."
SHELL = agent_using("execute_bash_command") + "{{input}}"


@pytest.fixture
def stopped_at_a_private_endpoint(endpoint, other_endpoint):
    users_config(f'[llm]\nmodel = "public"\nendpoint = "{other_endpoint.url}"')
    write("a.gen", PRIVATE)
    endpoint.script.append(refusal(401))
    assert mentals("a.gen", "--model", "private", "--endpoint", endpoint.url).status == 3


@pytest.mark.usefixtures("stopped_at_a_private_endpoint")
@pytest.mark.parametrize("options", [[], ["--model", "private"]])
def test_a_resume_at_another_endpoint_is_refused(endpoint, other_endpoint, options):
    result = mentals("resume", "last", *options)
    assert result.status == 2
    assert f"went to {endpoint.url}" in result.err
    assert f"context to {other_endpoint.url}" in result.err
    assert other_endpoint.requests == []
    endpoint.script.append(done())
    same_place = shlex.split(result.err.partition("add: ")[2])
    assert mentals("resume", "last", *same_place).out == "done\n"


@pytest.mark.usefixtures("stopped_at_a_private_endpoint")
def test_the_user_can_choose_the_other_endpoint(other_endpoint):
    other_endpoint.script.append(done())
    assert mentals("resume", "last", "--endpoint", other_endpoint.url).status == 0


@pytest.mark.usefixtures("stopped_at_a_private_endpoint")
def test_the_api_refuses_it_too():
    with pytest.raises(package.MentalsError, match="would send its context"):
        package.load("a.gen").resume("last").send(None)


def test_an_endpoint_from_a_variable_is_guarded_too(run, other_endpoint):
    run(PRIVATE, refusal(401))
    assert mentals("resume", "last", env={"MENTALS_ENDPOINT": other_endpoint.url}).status == 2
    assert other_endpoint.requests == []


def test_a_thread_keeps_to_its_endpoint(run, other_endpoint):
    run(PRIVATE, done(), args=["--thread", "t"])
    elsewhere = {"MENTALS_ENDPOINT": other_endpoint.url}
    result = mentals("a.gen", "--thread", "t", env=elsewhere)
    assert result.status == 2
    assert "the thread `t` went to" in result.err
    other_endpoint.script += done(), done()
    assert mentals("a.gen", "--thread", "t", "--endpoint", other_endpoint.url).status == 0
    assert mentals("a.gen", "--thread", "t", env=elsewhere).status == 0


def test_a_resume_says_that_the_file_has_changed(run, endpoint):
    write("lib.gen", "# root\nHelp.")
    run(agent_using("./lib.gen"), refusal(401), refusal(401), done())
    assert mentals("resume", "last", "--json").json["warnings"] == []
    write("lib.gen", "# root\nHelp in another way.")
    (warning,) = mentals("resume", "last", "--json").json["warnings"]
    assert "lib.gen has changed since this run began" in warning
    assert "another way" not in endpoint.text()


@needs("bwrap")
def test_a_path_in_a_journal_does_not_become_readable(stage, endpoint, tmp_path):
    private = tmp_path / "private/notes"
    stage("", refusal(401), bash(f"cat {private}"), done())
    write(private, SHELL)
    mentals(private, "--record", "j.jsonl")
    write(private, "the safe's code")
    assert mentals("resume", "j.jsonl", "--sandbox").status == 0
    assert "No such file" in endpoint.told()


@pytest.mark.parametrize("options", [["plot this"], []], ids=["beside the input", "as the input"])
def test_a_pipe_never_approves(stage, options):
    stage(SHELL, bash("touch ran"), done())
    result = installed("a.gen", "--confirm", *options, piped="y\n1.5\n")
    assert result.status == 75
    assert installed("resume", "last", piped="yes\n").status == 75
    assert not Path("ran").exists()
    assert mentals("resume", "last", "--answer", "yes").status == 0
    assert Path("ran").exists()


def test_a_question_that_sounds_like_an_approval_is_a_question(run, endpoint):
    prompt = "The agent wants to call a taxi:\nAllow it? (yes/no)"
    run(agent_using("user_input"), call("user_input", prompt=prompt), done())
    assert mentals("resume", "last", "--answer", "ask me later").status == 0
    assert endpoint.told().endswith("ask me later")


def test_an_approval_in_a_journal_of_version_2_is_still_one(stage):
    stage("", done())
    shutil.copy(ROOT / "tests/samples/journal-2-approval.jsonl", "j.jsonl")
    assert "waits for an approval" in mentals("resume", "j.jsonl", "--answer", "later").err
    assert mentals("resume", "j.jsonl", "--answer", "yes").status == 0
    assert Path("ran").exists()


def test_the_sample_of_version_3_goes_on(stage, endpoint, monkeypatch):
    monkeypatch.setenv("SAMPLE_TOKEN", "token-0123456789")
    stage("", call("write_file", file_path="long.txt", content="short"), done())
    write("long.txt", "a line\n" * 100)
    shutil.copy(ROOT / "tests/samples/journal-3.jsonl", "j.jsonl")
    options = "--answer", "yes", "--endpoint", endpoint.url, "--json"
    result = mentals("resume", "j.jsonl", *options).json
    assert result["status"] == "ok"
    assert Path("saved").read_text() == "token-0123456789"
    assert "edit_file" in endpoint.told()
    assert any("not UTF-8" in warning for warning in result["warnings"])

"""These tests check what a batch sends and stores of its rows, and what it keeps back."""

import os
from pathlib import Path

import pytest
from conftest import code, finish, start, users_config, write
from programs import needs
from scripted import HANG, bash, done, refusal
from test_batch import PLAIN, WORKER, all_files, batch, results, words
from test_batch_results import restore_sample

KEY = "sk-live-0123456789abcdef"
# It knows the key by its start alone, so that its source holds no secret.
SCAN = code("root", 'cat - <(echo "$VAR_more") | grep -o sk-live-0 | wc -l', "input: a text")
SCAN = "{{more}}none{{/more}}\n" + SCAN
PEOPLE = "text,label,address\nIt broke.,refund,12 Elm Street\n"


@pytest.mark.parametrize("directive", ["## input: none\n", ""])
def test_only_the_variables_are_sent_to_an_agent_that_asks_for_no_more(stage, endpoint, directive):
    stage(f"# root\n{directive}\nJudge: {{{{text}}}}", done())
    write("in.csv", PEOPLE)
    result = batch()
    assert "Judge: It broke." in endpoint.text()
    assert "Elm Street" not in endpoint.text()
    assert b"Elm Street" not in Path("out.jsonl.batch/state.sqlite").read_bytes()
    assert "label, address" in result.err


def test_each_row_warns_of_the_columns_that_were_not_sent(stage):
    stage("# root\n\nJudge: {{text}}", done(), done())
    write("in.csv", PEOPLE + "It is late.,delay,3 Oak Road\n")
    assert batch().status == 0
    (first,), (second,) = results("warnings")
    assert len(first) == 1
    assert "not sent: label, address;" in first[0]
    assert second == first


@pytest.mark.parametrize(
    ("directive", "table"),
    [
        ("", "id,text\n7,It broke."),
        ("", "input,text,label\nHello,It broke.,refund"),
        ("## input: none\n", PEOPLE),
    ],
)
def test_columns_that_are_left_out_on_purpose_cause_no_warning(stage, directive, table):
    stage(f"# root\n{directive}\nJudge: {{{{text}}}}", done())
    write("in.csv", table)
    assert batch().status == 0
    assert results("warnings") == [([],)]


def test_a_retried_row_goes_to_another_endpoint_only_if_asked(
    stage, endpoint, other_endpoint, monkeypatch
):
    stage(WORKER, bash("true"), refusal(400))
    words(1)
    assert batch().status == 1
    monkeypatch.setenv("MENTALS_ENDPOINT", other_endpoint.url)
    write("in.csv", "id,input\nnew,word9\nr0,word0")
    before, result = all_files(), batch("--retry-failed")
    assert result.status == 2
    assert f"the row `r0` went to {endpoint.url}" in result.err
    assert other_endpoint.requests == []
    assert all_files() == before
    other_endpoint.script += [done(), done()]
    assert batch("--retry-failed", "--endpoint", other_endpoint.url).status == 0


def test_a_half_done_row_keeps_to_its_endpoint_and_a_new_one_need_not(
    stage, endpoint, other_endpoint, monkeypatch
):
    stage(PLAIN, HANG, done())
    words(1)
    process = start("batch", "a.gen", "in.csv", "-o", "out.jsonl")
    assert endpoint.asked.wait(30)
    process.kill()
    finish(process)
    monkeypatch.setenv("MENTALS_ENDPOINT", other_endpoint.url)
    assert batch().status == 2
    assert other_endpoint.requests == []
    assert batch("--endpoint", endpoint.url).status == 0
    words(2)
    other_endpoint.script += [done()]
    assert batch().status == 0


def test_a_json_line_without_the_variable_is_not_sent_whole(stage, endpoint):
    stage("{{tone}}dry{{/tone}}\n# root\n\nBe {{tone}}.", done(), done())
    write("in.jsonl", '{"address": "Elm Street"}\n{"tone": "warm"}')
    assert "not sent: address" in batch("-q", "-j1", inputs="in.jsonl").err
    assert "Elm Street" not in endpoint.text(0)


def test_an_agent_without_input_gets_no_input_column_and_no_folder(stage, endpoint):
    stage("# root\n## input: none\n\nGreet {{name}}.", done())
    write("in.csv", "name,input\nAda,Elm Street")
    assert "the input column is not sent" in batch("-q").err
    assert "Elm Street" not in endpoint.text()
    write("in/a.txt", "Elm Street")
    assert batch(inputs="in", out="other.jsonl").status == 2


@pytest.mark.parametrize(
    "source",
    [
        "# root\n\nJudge it.",
        "{{tone}}dry{{/tone}}\n# root\n\nJudge it. Be {{tone}}.",
        "# root\n## input: a record\n\nJudge {{text}}.",
        "# root\n\nJudge {{text}} in {{input}}.",
        "# root\n\nJudge {{text}} at {{place}}." + code("place", 'echo "$ARG_address"'),
    ],
)
def test_the_whole_row_is_the_input_of_an_agent_that_needs_it(stage, endpoint, source):
    stage(source, done())
    write("in.csv", PEOPLE)
    assert batch().status == 0
    assert "Elm Street" in endpoint.text()


def test_code_gets_the_whole_row_besides_its_variables():
    write("a.gen", "{{label}}{{/label}}\n" + code("root", 'echo "$VAR_label $ARG_address"'))
    write("in.csv", PEOPLE)
    batch()
    assert results("output") == [("refund 12 Elm Street",)]


def test_a_batch_that_was_begun_with_whole_rows_goes_on_without_them(stage, endpoint):
    stage("# root\n## input: none\n\nJudge: {{text}}", done("second"))
    write("in.csv", PEOPLE + "It is late.,delay,3 Oak Road\n")
    restore_sample("batch-1-whole.sql")
    assert batch().status == 0
    assert results("output") == [("first",), ("second",)]
    assert "Oak Road" not in endpoint.text()


@needs("bwrap")
def test_a_link_to_what_the_sandbox_hides_fails_its_row(stage, endpoint, folder):
    stage(PLAIN, done(), done())
    write("docs/plain.txt", "open")
    os.symlink("plain.txt", "docs/near.txt")
    os.symlink(write(folder.parent / "private/diary", "input\nDear diary"), "docs/far.txt")
    assert batch("--sandbox", inputs="docs").status == 1
    assert results("id", "status") == [
        ("far.txt", "invalid"),
        ("near.txt", "ok"),
        ("plain.txt", "ok"),
    ]
    assert "the sandbox hides" in results("error")[0][0]
    os.symlink(folder.parent / "private", "linked")
    assert batch("--sandbox", inputs="linked", out="b.jsonl").status == 1
    assert batch("--sandbox", inputs="docs/far.txt", out="c.jsonl").status == 2
    assert "Dear diary" not in str(endpoint.requests)

    endpoint.script += [done(), done()]
    assert batch("--sandbox", inputs=folder.parent / "private", out="d.jsonl").status == 0
    allowed = "--allow-read", folder.parent / "private", "--retry-failed"
    assert batch("--sandbox", *allowed, inputs="docs").status == 0
    assert batch("--sandbox", inputs="docs").status == 0  # the row has ended, and stays


def test_a_link_never_leads_into_the_state_or_the_configuration(stage, folder):
    stage(PLAIN, done())
    os.mkdir("docs")
    os.symlink(users_config("# mine"), "docs/a")
    os.symlink(write(Path(os.environ["MENTALS_HOME"], "threads/t.json"), "{}"), "docs/b")
    os.symlink(write(folder / "config.toml", "# ours"), "docs/c")
    os.symlink(write(folder.parent / "elsewhere", "open"), "docs/d")
    batch(inputs="docs")
    assert results("status") == [("invalid",), ("invalid",), ("invalid",), ("ok",)]


def test_an_endpoint_that_a_checkout_chooses_is_named(endpoint):
    write("a.gen", PLAIN)
    write("config.toml", f'[llm]\nmodel = "m"\nendpoint = "{endpoint.url}"')
    write("in.csv", "input\nword")
    endpoint.script += [done()]
    assert "config.toml" in batch("-q").err


def test_code_computes_on_secrets_that_nothing_stores(monkeypatch):
    monkeypatch.setenv("MENTALS_API_KEY", KEY)
    write("a.gen", SCAN)
    write("../in.csv", f"id,input,more\n{KEY},key={KEY},\nb,[hidden key],{KEY}\nc,clean,\n")
    assert batch(inputs="../in.csv").status == 0
    assert results("id", "output") == [("[hidden key]", "1"), ("b", "1"), ("c", "0")]
    assert batch("--var", f"more={KEY}", inputs="../in.csv", out="b.jsonl").status == 0
    assert results("output", out="b.jsonl") == [("2",), ("1",), ("1",)]
    assert not any(KEY.encode() in content for content in all_files().values())


def test_a_row_is_the_same_whether_or_not_its_text_is_a_secret_now(monkeypatch):
    write("a.gen", code("root", "echo x >> log; sort"))
    write("in/a.txt", f"z\n{KEY}\nb")
    assert batch(inputs="in", out="plain.jsonl").status == 0
    monkeypatch.setenv("MENTALS_API_KEY", KEY)
    assert batch(inputs="in", out="plain.jsonl").status == 0
    assert Path("log").read_text() == "x\n"
    batch(inputs="in")
    assert results("output") == [("b\n[hidden key]\nz",)]

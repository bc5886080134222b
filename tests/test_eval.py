"""`mentals eval` scores agents on a labelled table, and never shows them a label."""

import json
from pathlib import Path

import pytest
from conftest import mentals, write
from flows import flow
from scripted import Raw, done, text_in

from mentals.evaluation.grading import agrees
from mentals.evaluation.score import wilson_interval

TABLE = "id,input,team\n1,billing,Billing\n2,billing,billing\n3,billing,it\n4,it,IT\n"
ECHO = flow("root", "return input", "input: a word")
PROSE = "# root\n## input: a word\nName the team."


def evaluate(*more, table=TABLE, source=ECHO, name="t.csv"):
    write(name, table)
    if source:
        write("a.gen", source)
    return mentals("eval", "a.gen", name, *more)


def test_the_report():
    result = evaluate("--expect", "team")
    assert result.status == 0
    assert [" ".join(line.split()) for line in result.out.splitlines()] == [
        "AGENT MODEL RIGHT ACCURACY 95% INTERVAL TOKENS COST",
        "a.gen none 3/4 75.0% 30.0% to 95.4% 0 -",
        "",
        "a.gen on none",
        "team \\ answer Billing it",
        "Billing 2 0",
        "it 1 1",
        "wrong: row 3: team is `it`, and the answer `billing`",
    ]


@pytest.mark.parametrize(("minimum", "status"), [(0.75, 0), (0.76, 1), (75, 2), ("nan", 2)])
def test_the_minimum_sets_the_status(minimum, status):
    assert evaluate("--expect", "team", "--min", minimum).status == status


@pytest.mark.parametrize(
    ("name", "table"),
    [
        ("t.csv", "Text;Right Team\nhello;SECRETLABEL\n"),
        ("t.jsonl", '{"text": "hello", "n": 1.50, "right_team": "SECRETLABEL"}\n'),
    ],
)
def test_a_label_reaches_neither_the_agent_nor_the_disk(stage, endpoint, name, table):
    stage("{{right_team}}unset{{/right_team}}\n" + PROSE + " {{right_team}}", done("x"))
    assert evaluate("--expect", "right team", table=table, source=None, name=name).status == 0
    assert "hello" in endpoint.text()
    assert "SECRETLABEL" not in json.dumps(endpoint.requests)
    stored = [path.read_bytes() for path in Path("t.eval").rglob("*") if path.is_file()]
    assert not any(b"SECRETLABEL" in data for data in stored)


def test_agents_and_models_side_by_side(stage, endpoint):
    def by_model(request):
        return done("billing" if request["model"] == "one" else "it")

    stage(PROSE, *[by_model] * 8)
    write("echo.gen", ECHO)
    write("t.csv", TABLE)
    models = "--model", "one", "--model", "two"
    scores = mentals("eval", "a.gen", "echo.gen", "t.csv", "--expect", "team", *models, "--json")
    found = [(each["agent"], each["model"], each["right"]) for each in scores.json]
    assert found == [("a.gen", "one", 2), ("a.gen", "two", 2), ("echo.gen", "none", 3)]
    assert scores.json[1]["confusion"] == {"team": {"Billing": {"it": 2}, "it": {"it": 2}}}
    assert scores.json[0]["usage"]["steps"] == 4


def test_only_what_has_changed_is_run_again(stage, endpoint):
    def right(table):
        return evaluate("--expect", "team", "--json", table=table, source=None).json[0]["right"]

    stage(PROSE, *[done("it")] * 9)
    assert right(TABLE) == 2
    assert right(TABLE.replace("1,billing,Billing", "1,billing,it")) == 3
    assert len(endpoint.requests) == 4
    assert right(TABLE.replace("4,it,", "4,other,")) == 2
    assert len(endpoint.requests) == 5
    write("a.gen", PROSE + " Be brief.")
    right(TABLE)
    assert len(endpoint.requests) == 9


def test_a_cap_covers_all_models_and_the_command_goes_on_under_a_higher_one(stage, endpoint):
    stage(PROSE, *[done("it")] * 8)
    options = "--expect", "team", "--model", "one", "--model", "two", "-j", 1, "--max-tokens"
    stopped = evaluate(*options, 600, source=None)
    assert stopped.status == 4
    assert stopped.out == ""
    assert len(endpoint.requests) == 6
    assert evaluate(*options, 6000, source=None).status == 0
    assert len(endpoint.requests) == 8


def test_an_outage_gives_no_score(stage):
    def answer(request):
        is_down = text_in(request["messages"][-1]).endswith("it")
        return Raw({"error": {"message": "bad key"}}, 401) if is_down else done("billing")

    stage(PROSE, *[answer] * 4, done("it"))
    result = evaluate("--expect", "team", source=None)
    assert result.status == 3
    assert result.out == ""
    assert "3/4" in evaluate("--expect", "team", "--retry-failed", source=None).out


def test_a_failed_row_is_wrong_and_an_unlabelled_one_is_left_out():
    source = flow("root", "return 1 // int(input)", "input: a number")
    result = evaluate("--expect", "n", "--json", source=source, table="input,n\n0,0\n1,1\n0,\n")
    (score,) = result.json
    assert score["rows"] == 2
    assert score["wrong"][0]["answer"] == "(failed)"
    assert "ZeroDivisionError" in score["wrong"][0]["error"]
    assert "1 row without a label" in result.err


def test_fields_of_a_typed_answer():
    text = "return {'team': input, 'urgent': input == 'it'}"
    source = flow("root", text, "output: { team: str, urgent: bool }", "success: not urgent")
    table = "input,team,hot\nit,it,yes\nit,it,no\nbilling,billing,\n"
    options = "--expect", "team", "--expect", "urgent=hot", "--json"
    assert evaluate(*options, source=source, table=table).json[0]["right"] == 2
    assert "several fields" in evaluate("--expect", "hot", source=source, table=table).err
    assert "did you mean `urgent`" in evaluate("--expect", "urgnt=hot", source=source).err


def test_a_table_with_only_a_header_has_no_rows():
    assert "has no labelled rows" in evaluate("--expect", "team", table="input,team\n").err


def test_the_folder_for_the_answers_is_made_with_its_parents():
    assert evaluate("--expect", "team", "-o", "scores/today").status == 0


def test_the_last_match_is_extracted():
    table = "input,team\n<a>x</a> so <a> it </a>,it\nit,it\n"
    (score,) = evaluate("--expect", "team", "--extract", "<a>(.*?)</a>", "--json", table=table).json
    assert score["confusion"]["team"] == {"it": {"it": 1, "(no match)": 1}}


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--expect", "taem"], "did you mean `team`"),
        (["--expect", "team", "--input-column", "Team"], "holds labels"),
        (["--expect", "team", "--extract", "("], "bad regular expression"),
        (["--expect", "a=team"], "has no field `a`"),
        (["--expect", ""], "name is empty"),
        ([], "--expect"),
    ],
)
def test_a_mistake_leaves_nothing_behind(options, words):
    result = evaluate(*options)
    assert result.status == 2
    assert words in result.err
    assert not Path("t.eval").exists()


@pytest.mark.parametrize(
    ("value", "label", "expected"),
    [
        ("Not  sure.\n", "not sure", True),
        ("billing, I think", "billing", False),
        ("2.50", "2.5", True),
        ("7", "007", False),
        (7, "007", True),
        (0.1, "0.10", True),
        (1, "true", False),
        (True, "TRUE", True),
        (False, "maybe", False),
        (None, "null", True),
        (["a"], '[ "a" ]', True),
        (["a"], "a", False),
        ('{"a": 1, "b": [2]}', '{"b":[2],"a":1}', True),
        ("[1, 2]", "[2, 1]", False),
        ("caf\u00e9", "Cafe\u0301", True),
        (0.1 + 0.2, "0.3", True),
        (0.3001, "0.3", False),
        ("0.5", ".5", True),
        (0.25, "25%", True),
        ("0.125", "12.5 %", True),
        ("25%", "25%", True),
        (25, "25%", False),
    ],
)
def test_spellings_of_a_label(value, label, expected):
    assert agrees(value, label) is expected


def test_the_interval_is_wilsons():
    assert wilson_interval(81, 263) == pytest.approx((0.2553, 0.3662), abs=1e-4)
    assert wilson_interval(20, 20) == pytest.approx((0.8389, 1), abs=1e-4)

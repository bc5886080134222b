"""`ask` makes one request, with no tools and no history, and returns a value of its type."""

import json

import pytest
from conftest import mentals, write
from flows import flow
from scripted import done


def asking(type):
    return flow("root", f'return [ask("Which?", "the text", {type})]')


@pytest.mark.parametrize(
    ("type", "reply", "value"),
    [
        ('"str"', "[1]", "[1]"),
        ('"bool"', '{"answer": false}', False),
        ('"bool"', "Yes.", True),
        ("bool", "no", False),
        ("int", "12", 12),
        ('"float"', '{"answer": 0.5}', 0.5),
        ('"billing | shipping"', "Billing", "billing"),
        ('["a b", "c"]', '{"answer": "a b"}', "a b"),
        ('{"a": 1, "b": 2}.keys()', "b", "b"),
        ('"[int]"', '{"answer": [1, 2]}', [1, 2]),
        ('"{ n: int }"', '{"n": 1}', {"n": 1}),
        ('"n.json"', '{"n": 1}', {"n": 1}),
    ],
)
def test_the_answer_is_a_value_of_the_type(run_here, type, reply, value):
    write("n.json", '{"type": "object", "required": ["n"]}')
    assert json.loads(run_here(asking(type), reply).output) == [value]


def test_decoding_is_constrained(run, endpoint):
    assert run(asking('"a | b"'), "a").status == 0
    schema = endpoint.requests[0]["response_format"]["json_schema"]["schema"]
    assert schema["properties"]["answer"]["enum"] == ["a", "b"]


def test_a_question_has_no_tools_notes_or_history(run, endpoint):
    text = 'memory("key", "a note")\nask("First?")\nask("Second?", {"n": 1})'
    assert run(flow("root", text, "use: memory, read_file"), "one", "two").status == 0
    assert len(endpoint.requests[1]["messages"]) == 2
    assert '{"n": 1}' in endpoint.told()
    for words in ("a note", "First?", "read_file"):
        assert words not in json.dumps(endpoint.requests[1])


def test_the_request_is_the_same_under_every_protocol(run, endpoint):
    for protocol in ("text", "tools", "schema"):
        assert run(asking("int"), "1", env={"MENTALS_PROTOCOL": protocol}).status == 0
    assert endpoint.requests == [endpoint.requests[0]] * 3


def test_an_answer_of_the_wrong_type_is_sent_back(run):
    assert run(asking("int"), "many", "3").json == [3]


def test_five_wrong_answers_raise(run, endpoint):
    text = 'try:\n    ask("How many?", type="int")\nexcept RuntimeError:\n    return "gave up"'
    assert run(flow("root", text), *[f"word {n}" for n in range(9)]).out == "gave up\n"
    assert len(endpoint.requests) == 5


def test_the_flows_model_and_temperature_apply(run, endpoint):
    assert run(flow("root", 'ask("Well?")', "model: other", "temperature: 0.5"), "x").status == 0
    assert endpoint.requests[0]["model"] == "other"
    assert endpoint.requests[0]["temperature"] == 0.5


def test_a_flow_inherits_the_runs_limit_on_steps(run):
    source = flow("root", 'while True:\n    ask("Well?")')
    assert run(source, "a", "b", args=["--max-steps", 2]).status == 4


def test_a_flow_inherits_the_runs_rules(run_here, endpoint):
    source = flow("root", 'ask("Well?")\njudge()', "use: judge") + "# judge\nJudge."
    run_here(source, "a", done(), instructions=write("rules.md", "Write in Norwegian."))
    assert "Write in Norwegian." in endpoint.text(0)
    assert "Write in Norwegian." in endpoint.text(1)


@pytest.mark.parametrize("arguments", ['""', '"Well?", type="{" + input', '"Well?", type=[]'])
def test_a_bad_question_fails_before_a_request(run, arguments):
    result = run(flow("root", f"ask({arguments})"))
    assert result.status == 1
    assert "a.gen:5" in result.err


def test_show_and_replay_need_no_model(run, endpoint):
    assert run(asking("int"), "7", args=["--record", "j.jsonl"]).status == 0
    assert mentals("replay", "j.jsonl").json == [7]
    assert "Which?" in mentals("show", "j.jsonl").out
    assert "the text" in mentals("show", "j.jsonl", "--step", 1).out
    assert len(endpoint.requests) == 1

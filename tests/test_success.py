"""`## success:` turns root's answer into the exit status."""

import pytest
from conftest import code, mentals, write
from flows import flow, run_flow, value_of
from scripted import done

TYPE = "output: { blockers: int, verdict: str }"


@pytest.mark.parametrize(
    ("condition", "status"),
    [
        ("blockers == 0", 1),
        ("blockers", 0),
        ("`blockers < 3 and verdict == 'fine'`", 0),
        ("answer['blockers'] == 2 # a comment", 0),
        ("any(word in verdict for word in ['bad', 'poor'])", 1),
        ("verdict != null", 0),
        ("blockers / 0", 1),
    ],
)
def test_the_answer_is_printed_either_way(condition, status):
    result = run_flow('return {"blockers": 2, "verdict": "fine"}', TYPE, f"success: {condition}")
    assert result.status == status
    assert result.json == {"blockers": 2, "verdict": "fine"}


def test_a_model_is_neither_told_of_it_nor_asked_again(run, endpoint):
    result = run('# root\n## success: answer == "yes"\nDecide.', done("no"), args=["--json"])
    assert result.status == 1
    assert result.json["status"] == "failed"
    assert result.json["output"] == "no"
    assert len(endpoint.requests) == 1
    assert "success" not in endpoint.text()


def test_it_holds_for_a_script_and_in_a_replay():
    write("a.gen", code("root", "echo 3", "success: int(answer) > 5"))
    assert mentals("a.gen", "--record", "j.jsonl").status == 1
    replayed = mentals("replay", "j.jsonl")
    assert replayed.status == 1
    assert replayed.out == "3\n"


def test_the_python_api_has_the_answer(run_here):
    result = run_here(flow("root", "return 'no'", "success: answer == 'yes'"))
    assert result.status == "failed"
    assert result.output == "no"


@pytest.mark.parametrize("heading", ["the tests pass", "done", "The answer is short."])
def test_a_heading_that_is_no_condition_stays_prose(run, endpoint, heading):
    result = run(f"# root\n## success: {heading}\nWork.", done())
    assert result.status == 0
    assert "warning" in result.err
    assert heading in endpoint.text()


@pytest.mark.parametrize(
    "line", ["success: blokers == 0", "success: verdict == pass", "Success: blockers == 0"]
)
def test_a_condition_that_cannot_hold_is_an_error(line):
    result = run_flow("return 1", TYPE, line)
    assert result.status == 2
    assert "a.gen:4" in result.err


@pytest.mark.parametrize("condition", ["blokers", "not blokers", "len(blokers) < 1"])
def test_a_misspelt_field_is_an_error_wherever_it_stands(condition):
    result = run_flow("return 1", TYPE, f"success: {condition}")
    assert result.status == 2
    assert "`blockers`" in result.err


def test_it_is_an_error_anywhere_but_on_root():
    more = flow("inner", "return 1", "success: answer == '1'")
    assert run_flow("inner()", "use: inner", more=more).status == 2


def test_it_is_not_evaluated_for_an_imported_root():
    write("gate.gen", flow("root", "return 'no'", "success: answer == 'yes'"))
    assert value_of("return [gate()]", "use: ./gate.gen") == ["no"]


def test_a_condition_on_a_field_of_a_flow_without_a_type_is_an_error():
    result = run_flow("return {'blockers': 1}", "success: blockers == 0")
    assert result.status == 2
    assert "no field `blockers`" in result.err

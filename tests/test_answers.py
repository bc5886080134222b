"""An answer counts only once it fits its type and passes its verifier."""

import json
import os
import shutil
import signal
from pathlib import Path

import pytest
from conftest import ROOT, code, eventually, finish, mentals, source_errors, start, write
from forked import forked
from jsonschema import Draft202012Validator
from scripted import call, done, native

TYPED = "# root\n## output: { verdict: pass | fail, score: int, reasons: [str] }\nJudge."
GOOD = {"verdict": "fail", "score": 3, "reasons": ["é"]}
VERIFIED = "# root\n## verify: even\nPick." + code("even", "grep '[02468]$' || ! echo odd >&2")
TREE = {
    "$schema": "https://json-schema.org/draft/2020-12/schema",
    "$defs": {"size": {"type": "integer", "minimum": 1}},
    "type": "object",
    "properties": {"size": {"$ref": "#/$defs/size"}, "parts": {"items": {"$ref": "#"}}},
    "required": ["size"],
}


def constraint(request):
    return Draft202012Validator(request["response_format"]["json_schema"]["schema"])


def test_stdout_is_the_json_and_never_sets_the_status(run, endpoint):
    result = run(TYPED, done(f"Here:\n```json\n{json.dumps(GOOD, indent=2)}\n```"))
    assert result.status == 0
    assert result.out == '{"verdict": "fail", "score": 3, "reasons": ["é"]}\n'
    assert '{"verdict": "pass" | "fail", "score": int, "reasons": [str]}' in endpoint.text()


@pytest.mark.parametrize(
    ("wrong", "reason"),
    [
        ("It passes.", "not valid JSON"),
        (json.dumps(GOOD | {"verdict": "maybe"}), "`verdict`: 'maybe' is not one of"),
        (json.dumps(GOOD | {"score": True}), "`score`"),
        (json.dumps(GOOD | {"score": float("nan")}), "not valid JSON"),
        (json.dumps(GOOD | {"reasons": [1]}), "`reasons[0]`"),
        (json.dumps(GOOD | {"more": 1}), "'more' was unexpected"),
        ('{"verdict": "pass"}', "'reasons' is a required"),
        ("[" * 5000, "nested too deeply"),
    ],
    ids=lambda text: text[:30],
)
def test_a_wrong_answer_is_sent_back_with_the_reason(run_here, endpoint, wrong, reason):
    result = run_here(TYPED, wrong, json.dumps(GOOD), protocol="tools")
    assert json.loads(result.output) == GOOD
    assert reason in endpoint.told()


def test_an_answer_that_never_fits_stalls_root_and_fails_a_callee(run_here, endpoint):
    result = run_here(TYPED, *[done("no")] * 5)
    assert result.status == "limit"
    assert result.output is None
    source = "# root\n## use: b\n# b\n## output: [int]"
    replies = call("b"), *[done("no")] * 5, call("b"), done("[9.0]"), done()
    assert run_here(source, *replies).status == "ok"
    assert "Failed: after 5 attempts" in endpoint.told(-3)
    assert endpoint.told().endswith("[9]")


def test_optional_keys_choices_and_nesting(run_here):
    source = (
        "# root\n## output: [{ 'a key'?: float | null, n: 1 | 2, s: \"in doubt\" | ok, x: any, }]"
    )
    answer = '[{"n": 2, "s": "in doubt", "x": []}, {"a key": null, "n": 1, "s": "ok", "x": 0}]'
    assert run_here(source, done(answer.replace("2", '"2"')), done(answer)).output == answer


def test_the_schema_protocol_constrains_the_answer_with_or_without_calls(run_here, endpoint):
    write("types/tree.json", json.dumps(TREE).encode("utf-16"))
    tree, wrong = {"size": 2, "parts": [{"size": 1}]}, {"size": 2, "parts": [{"size": 0}]}
    source = "# root\n## output: types/tree.json\n"
    assert json.loads(run_here(source, json.dumps(tree), protocol="schema").output) == tree
    assert [constraint(endpoint.requests[0]).is_valid(each) for each in (tree, wrong)] == [1, 0]
    steps = [{"thought": "", "name": "finish", "answer": each} for each in (wrong, tree)]
    result = run_here(source + "## use: read_file", *map(json.dumps, steps), protocol="schema")
    assert json.loads(result.output) == tree
    assert "`parts[0].size`" in endpoint.told()
    assert [constraint(endpoint.requests[-1]).is_valid(each) for each in steps] == [0, 1]


@pytest.mark.parametrize(
    ("value", "schema", "words"),
    [
        (
            "{ score: itn }",
            "",
            "2:21: error: bad value for `output`: unknown type `itn`did you mean",
        ),
        ("{ a: int", "", "expected `,` or `}`"),
        ("{ a: int, a: str }", "", "stands twice"),
        ("[str] and more", "", "expected the end"),
        ("[" * 99, "", "nested more than"),
        ("gone.json", "", "there is no file gone.json"),
        ("s.json", "{type: 1}", "line 1 column 2"),
        ("s.json", '{"type": "thing"}', "not a JSON Schema: `type`"),
        ("s.json", '{"verdict": "pass"}', "would accept anything"),
        ("s.json", '{"pattern": "("}', "regex"),
        ("s.json", '{"items": {"$ref": "other.json"}}', "leads to nothing within the file"),
        ("s.json", '{"x": {"$ref": "#/no"}, "$ref": "#/x"}', "#/no leads to nothing"),
        ("s.json", '{"x": {"type": "strng"}, "$ref": "#/x"}', "'strng'"),
        ("s.json", '{"title": "t", "$ref": "#/title"}', "not a JSON Schema"),
        ("s.json", '{"$dynamicRef": "#no"}', "leads to nothing"),
    ],
)
def test_a_bad_type_is_a_source_error(value, schema, words):
    write("s.json", schema)
    (error,) = source_errors(f"# root\n## output: {value}")
    assert words in error


def test_a_schema_is_never_fetched(site):
    write("s.json", json.dumps({"$ref": site.serve("/schema", "{}")}))
    assert "leads to nothing" in source_errors("# root\n## output: s.json")[0]
    assert site.asked == []


def test_code_is_held_to_its_type_and_its_verifier_at_once(run_here, endpoint):
    source = "# root\n## use: echo" + code("echo", "cat", "output: [int]", "verify: one")
    replies = (call("echo", input=text) for text in ("[ 1 ]", "[true]", "[2]"))
    run_here(source + code("one", "grep -qxF '[1]'"), *replies, done())
    assert endpoint.told(1).endswith("\n[1]")
    assert "Failed: the answer does not have the required form" in endpoint.told(2)
    assert "Failed: the answer was rejected by the check `one`" in endpoint.told(3)


def test_a_verifier_sends_its_reason_back_and_the_third_rejection_fails(run, run_here, endpoint):
    assert run_here(VERIFIED, done("1"), done("3"), done("42")).output == "42"
    assert "rejected by the check `even`:\n[stderr]\nodd\n[exit status 1]" in endpoint.told()
    result = run(VERIFIED, done("1"), done("3"), done("5"))
    assert result.status == 1
    assert result.out == ""
    assert "after 3 attempts" in result.err
    assert run_here(VERIFIED, done("1"), max_rejections=1).status == "failed"
    assert run_here(VERIFIED, *[done("1")] * 7, max_rejections=7).status == "failed"
    assert forked("replay", "last") == (1, "")


def test_a_small_model_must_act_once_the_same_rejection_has_come_twice(run_here, endpoint):
    source = VERIFIED.replace("Pick.", "## use: read_file")
    odd, even = call("finish", answer="1"), call("finish", answer="2")
    run_here(source, odd, odd, call("read_file", file_path="a.gen"), even, protocol="schema")
    finishing = {"thought": "", "name": "finish", "answer": "1"}
    assert [constraint(each).is_valid(finishing) for each in endpoint.requests] == [1, 1, 0, 1]


def test_a_rejected_instruction_is_a_failed_result_and_can_be_called_again(run_here, endpoint):
    source = "# root\n## use: pick\n" + VERIFIED.replace("# root", "# pick")
    replies = call("pick"), done("1"), call("pick"), done("2"), done("end")
    assert run_here(source, *replies, max_rejections=1).output == "end"
    assert "Failed: after 1 attempt, the answer was rejected" in endpoint.told(2)


def test_fail_anywhere_inside_a_verifier_only_rejects(run_here, endpoint):
    source = "# root\n## verify: judge\n## use: fail\n# judge\n## use: aide\n# aide\n## use: fail"
    rejecting = native("aide", input="look"), native("fail", message="too dull")
    accepting = native("aide", input="again"), "fine", "fine"
    result = run_here(source, "draft", *rejecting, "final", *accepting, protocol="tools")
    assert result.output == "final"
    assert "too dull" in endpoint.told(3)
    assert endpoint.told(1).endswith("draft")
    result = run_here(
        source, "x", *rejecting, native("fail", message="I give up"), protocol="tools"
    )
    assert result.status == "failed"
    assert result.error == "I give up\nin root (a.gen:1)"


def test_verifiers_that_are_wrong_or_can_never_reject():
    assert "did you mean `even`?" in source_errors(VERIFIED.replace(": even", ": evn"))[0]
    assert "unknown instruction `fail`" in source_errors("# root\n## verify: fail")[0]
    assert "its own check" in source_errors("# root\n## verify: root")[0]
    assert "one instruction" in source_errors("# root\n## verify: a, b")[0]
    result = mentals("check", write("a.gen", VERIFIED.replace(": even", ": b\n# b\n## use: even")))
    assert result.status == 0
    assert "accepts every answer" in result.err


@pytest.mark.parametrize(("use", "seen"), [("## verify: slow", "aa"), ("{{slow}}", "..")])
def test_a_verifier_or_an_insertion_that_was_stopped_runs_again(stage, use, seen):
    slow = code("slow", "text=$(cat); printf ${text:-.} >> seen; [ -e quick ] || sleep 60")
    stage(f"# root\n{use}" + slow, done("a"))
    process = start("a.gen")
    eventually(lambda: os.path.exists("seen") and os.path.getsize("seen"))
    process.send_signal(signal.SIGKILL)
    finish(process)
    write("quick", "")
    assert forked("resume", "last") == (0, "a\n")
    assert Path("seen").read_text() == seen


def test_a_stand_in_must_fit_its_type():
    write("a.gen", "# root\n## use: b\n# b\n## output: [int]")
    write("a.test.toml", '[t]\nstand_ins.b = "one"')
    result = mentals("test")
    assert result.status == 2
    assert "does not fit its `output`" in result.err


def test_the_samples_of_version_2_go_on(stage, endpoint):
    shutil.copy(ROOT / "tests/samples/journal-2.jsonl", "j.jsonl")
    stage("# root\nGo on.", done("[8]"), done(), done())
    assert forked("resume", "j.jsonl", "--answer", "even") == (0, "[8]\n")
    told = ("inserted text", "left done", "right done", "required form", "no eight")
    assert [words for words in told if words not in endpoint.text()] == []
    forked("a.gen", "--thread", "t")
    (path,) = Path(os.environ["MENTALS_HOME"], "threads").glob("*.json")
    shutil.copy(ROOT / "tests/samples/thread-2.json", path)
    assert forked("a.gen", "--thread", "t")[0] == 0
    assert [words for words in told if words not in endpoint.text()] == []

"""The executor keeps contexts and notes, allows recursion and enforces limits."""

import pytest
from conftest import agent_using
from scripted import HANG, call, done

SENDER = agent_using("send_message")


def pair(*directives):
    lines = "".join(f"## {each}\n" for each in directives)
    return f"# root\n## use: helper, memory\nROOT BODY\n# helper\n{lines}First part.\n\nHELPER BODY"


def ask(text):
    return call("helper", input=text)


def say(text):
    return call("send_message", message=text)


def note(keyword, content):
    return call("memory", keyword=keyword, description="a fact", content=content)


def test_each_instruction_has_a_context_of_its_own_and_keeps_it(run, endpoint):
    result = run(pair(), ask("apple"), done("red"), ask("lime"), done("green"), done("both"))
    assert result.out == "both\n"
    assert "First part." in endpoint.text(0)
    assert "HELPER BODY" not in endpoint.text(4)
    assert "ROOT BODY" not in endpoint.text(3)
    assert "red" in endpoint.told(2)
    for earlier, later in [(0, 2), (2, 4), (1, 3)]:
        before = endpoint.requests[earlier]["messages"]
        assert endpoint.requests[later]["messages"][: len(before)] == before


def test_keep_context_false_starts_afresh(run_here, endpoint):
    run_here(pair("keep_context: false"), ask("apple"), done(), ask("lime"), done(), done())
    assert "apple" not in endpoint.text(3)


def test_use_is_enforced_for_each_instruction(run_here, endpoint):
    run_here(pair(), ask("x"), note("k", "secret"), done(), done())
    assert "`memory` is not something" in endpoint.told(2)
    assert "secret" not in endpoint.text(3)


@pytest.mark.parametrize(
    ("arguments", "received"),
    [
        ({"input": "null"}, ""),
        ({"input": None}, ""),
        ({}, ""),
        ({"input": [1, "é"]}, '\n\nInput:\n[1, "é"]'),
        ({"input": "a", "limit": 2}, '\n\nInput:\n{"input": "a", "limit": 2}'),
    ],
)
def test_compat_an_input_is_text_null_or_json(run_here, endpoint, arguments, received):
    run_here(pair(), call("helper", **arguments), done(), done())
    assert endpoint.told(1).endswith("HELPER BODY" + received)


def test_callers_are_told_the_description_and_input_and_must_pass_one(run_here, endpoint):
    run_here(pair("input: { query: words }", "description: Searches."), call("helper"), done())
    assert "Searches." in endpoint.text(0)
    assert "{ query: words }" in endpoint.text(0)
    assert "lacks the argument `input`" in endpoint.told(1)


def test_model_and_temperature_are_overridden_for_one_instruction(run_here, endpoint):
    run_here(pair("model: tiny", "temperature: 0"), ask("x"), done(), done(), temperature=0.7)
    asked = [(request["model"], request["temperature"]) for request in endpoint.requests]
    assert asked == [("scripted", 0.7), ("tiny", 0), ("scripted", 0.7)]


def test_compat_a_call_to_itself_loops_and_one_return_leaves(run, endpoint):
    result = run(SENDER, *[call("root", input=n) for n in "abc"], done(), args=["--max-depth", "1"])
    assert result.status == 0
    assert result.out == "done\n"
    assert len(endpoint.requests[-1]["messages"]) == 8


def test_reentry_gets_a_fresh_context_and_leaves_the_outer_one_alone(run_here, endpoint):
    replies = [ask("outer"), call("root", input="inner"), done("innermost"), done("back"), done()]
    run_here(pair("use: root"), *replies)
    assert len(endpoint.requests[2]["messages"]) == 2
    assert "inner" not in endpoint.text(4)


def test_max_context_keeps_whole_pairs_the_body_the_input_and_the_notes(run_here, endpoint):
    source = "# root\n## use: send_message, memory\n## max_context: 5\nTHE BODY"
    steps = [note("code", "7741"), *(say(f"step{number}") for number in range(6)), done()]
    run_here(source, *steps, input="THE INPUT")
    for index in range(1, 8):
        assert all(words in endpoint.text(index) for words in ["THE BODY", "THE INPUT", "7741"])
    assert len(endpoint.requests[-1]["messages"]) == 6
    assert ["step3" in endpoint.text(), "step4" in endpoint.text()] == [False, True]


def test_max_context_drops_earlier_calls(run_here, endpoint):
    steps = [ask("apple"), done("1"), ask("lime"), done("2"), ask("plum"), done("3"), done()]
    run_here(pair("max_context: 1"), *steps)
    assert [word in endpoint.text(5) for word in ["HELPER BODY", "apple", "lime", "plum"]] == [
        *(True, False, False, True)
    ]


def test_compat_notes_reach_every_instruction_in_user_turns(run, endpoint):
    run(pair(), note("pet", "cat"), note("pet", "otter"), ask("x"), done(), done())
    assert "otter" in endpoint.told(3)
    assert "cat" not in endpoint.told(3)
    assert len({endpoint.requests[i]["messages"][0]["content"] for i in (0, 1, 2, 4)}) == 1


def test_past_their_limit_the_most_relevant_notes_are_shown(run, endpoint):
    notes = [note(word, f"{word} " * 20) for word in ["harbour", "violin", "glacier"]]
    replies = [*notes, ask("tune the violin"), done(), done()]
    result = run(pair(), *replies, env={"MENTALS_NOTES": "200"})
    assert [word * 2 in endpoint.told(4) for word in ["harbour ", "violin ", "glacier "]] == [
        *(False, True, False)
    ]
    assert result.err.count("limits.notes") == 1


@pytest.mark.parametrize(
    ("flag", "value", "requests"),
    [("--max-steps", "2", 2), ("--max-tokens", "300", 3), ("--max-cost", "0.0002", 2)],
)
def test_a_limit_covers_the_whole_run_and_is_named(run, endpoint, flag, value, requests):
    prices = {"MENTALS_INPUT_PRICE": "1", "MENTALS_OUTPUT_PRICE": "2"}
    result = run(pair(), ask("x"), done(), ask("y"), done(), args=[flag, value], env=prices)
    assert result.status == 4
    assert len(endpoint.requests) == requests
    assert f"{flag} {value}" in result.err


def test_depth_is_limited_by_the_flag_and_not_by_python(run):
    replies = [ask("x"), call("root")] * 400
    result = run(pair("use: root"), *replies, args=["--max-depth=800", "--max-steps=900", "-q"])
    assert result.status == 4
    assert "--max-depth 800" in result.err
    assert "in root (a.gen:1) > helper (a.gen:4) > root (a.gen:1) >" in result.err
    assert len(result.err) < 500


def test_the_timeout_stops_a_request_and_shows_the_stack(run_here):
    result = run_here(pair(), ask("x"), HANG, timeout=5)
    assert result.status == "limit"
    assert "--timeout 5\nin root (a.gen:1) > helper (a.gen:4)" in result.error


def test_fail_ends_the_run_from_any_depth(run):
    result = run(pair("use: fail"), ask("x"), call("fail", message="it leaks\n::error::x"))
    assert result.status == 1
    assert result.out == ""
    assert "failed: it leaks\n  | ::error::x\n  in root (a.gen:1) > helper (a.gen:4)" in result.err


def test_max_context_keeps_the_input_of_a_call_to_itself(run_here, endpoint):
    replies = [call("root", input="SECOND"), say("a"), say("b"), done()]
    run_here(f"{SENDER}## max_context: 2", *replies, input="FIRST")
    assert "FIRST" not in endpoint.text()
    assert "SECOND" in endpoint.text()

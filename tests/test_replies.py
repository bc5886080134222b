"""Replies are read generously, and acted on strictly."""

import json

import pytest
from conftest import agent_using
from scripted import call, calls, chunk, done, native, refusal, stream

SENDER = agent_using("send_message")
HI = '{"name": "send_message", "message": "hi"}'
BAD = '{"name": "send_message", "message": "bad"}'


@pytest.mark.parametrize(
    "reply",
    [
        HI,
        f"I will greet.\n```\n{HI}\n```",
        '{"name": "Send_Message", "parameters": {"message": "hi"}}<<CALL>>',
        '{"name": "send_message", "arguments": {"message": "hi",},}<<CALL>>',
        json.dumps({"name": "send_message", "arguments": '{"message": "hi"}'}),
        f"{HI}\nResult: sent\n{BAD}\nAll done.<<RETURN>>",
        f"I must not write `<<RETURN>>` yet.\n```json\n{HI}\n```\n<<CALL>>",
        f"{HI},\n{BAD}",
        f"{HI} {BAD}<<CALL>>",
        f"{HI}<<RETURN>>",
        f"I could write {BAD} here, but no.\n```json\n{HI}\n```\n<<CALL>>",
        f'The user is {{"name": "Ann"}}\n{HI}<<CALL>>',
        f"<think>{BAD}</think>{HI}",
        f"{BAD}\nNo.\n</think>\n\n{HI}",
        stream(chunk(reasoning_content=BAD), chunk("stop", content=HI)),
        stream(chunk("stop", content=f"{HI}<<CALL>>\n{BAD}<<CALL>>")),
        stream(chunk("stop", content=[{"type": "thinking"}, {"type": "text", "text": HI}])),
        native("send_message", message="hi"),
        refusal(400, "Tool choice is none", code="tool_use_failed", failed_generation=HI),
    ],
)
def test_forms_of_one_call(run_here, endpoint, reply):
    result = run_here(SENDER, reply, done())
    assert result.messages == ["hi"]
    assert result.output == "done"
    assert endpoint.requests[1]["messages"][2]["content"].endswith("<<CALL>>")


def test_a_raw_newline_and_values_that_are_no_strings(run_here):
    raw = '{"name": "send_message", "message": "a\nb, }"}'
    result = run_here(SENDER, raw, call("send_message", message={"é": 1}), done())
    assert result.messages == ["a\nb, }", '{"é": 1}']


def test_a_lone_surrogate_reaches_neither_stdout_nor_the_endpoint(run):
    escaped = '{"name": "send_message", "message": "a\\ud83d"}'
    result = run(SENDER, escaped, done("b\ud83d"), args=["caf\udce9"])
    assert result.status == 0
    assert result.out == "a\ufffd\nb\ufffd\n"


@pytest.mark.parametrize(
    ("reply", "told"),
    [
        ('{"name": "send_message", "message": "a" "b"}<<CALL>>', "not valid JSON"),
        ("{'name': 'send_message', 'message': 'hi'}", "not valid JSON"),
        ('```json\n{"name": "send_message", "message": "hi"\n```\n<<CALL>>', "not valid JSON"),
        (stream(chunk("length", content='{"name": "send_message", "message": "rm -r')), "cut off"),
        (stream(chunk("length", content="A long answer that")), "cut off"),
        (stream(chunk("stop", content="send_message(hi)<<CALL>>")), 'a "name"'),
        ('[{"name": "send_message", "message": "hi"}, 3]', 'a "name"'),
        ('{"name": "send_message", "message": ' + "[" * 9000 + "]" * 9000 + "}", "too deeply"),
        (call("execute_bash_command", command="touch x"), "`execute_bash_command` is not"),
        (call("send_message", text="hi"), "lacks the argument `message`"),
        (call("send_message", message=None), "lacks the argument `message`"),
        ("Let me think.", "Go on."),
        (f"I could send {BAD} but that is rude.", "Go on."),
        (stream(chunk("length", content='{"content": "' + '{name: \\"x\\"},' * 50_000)), "cut off"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_what_cannot_be_run_is_explained_to_the_model(run_here, endpoint, reply, told):
    result = run_here(SENDER, reply, done())
    assert result.messages == []
    assert result.output == "done"
    assert all(words in endpoint.told() for words in [told, "<<CALL>>", "<<RETURN>>"])


@pytest.mark.parametrize(
    "answer",
    [
        '{"name": "Ann", "age": 3}',
        '{"name": "root"}',
        '{"a": "<<RETURN>>"}',
        'It starts {"a": "b',
        '["a <<RETURN>> b"]',
        "It strips the </think> tag, and <think> tags.",
    ],
)
def test_json_before_return_is_an_answer(run_here, answer):
    assert run_here(SENDER, done(answer)).output == answer


def test_a_marker_alone_returns_what_was_just_said(run_here):
    assert run_here(SENDER, "It is 42.", "<<RETURN>>").output == "It is 42."
    assert run_here(SENDER, HI, "<<RETURN>>").output == ""


def test_an_array_is_answered_together_in_order(run_here, endpoint):
    one, two = ({"name": "send_message", "message": text} for text in "12")
    result = run_here(SENDER, calls(one, {"name": "nope"}, two), done())
    assert result.messages == ["1", "2"]
    told = endpoint.told()
    assert told.index("send_message") < told.index("`nope`") < told.rindex("send_message")


def test_a_stop_inside_a_string_is_asked_again_without_it(run_here, endpoint):
    reply = call("send_message", message="end with <<CALL>> please")
    result = run_here(SENDER, reply, reply, done())
    assert result.messages == ["end with <<CALL>> please"]
    assert ["stop" in request for request in endpoint.requests] == [True, False, True]
    assert result.usage.steps == 2
    assert result.usage.input_tokens == 300


def test_text_in_the_reasoning_field_is_no_answer(run_here, endpoint):
    thinking = stream(chunk("stop", content=None, reasoning="It is 1.<<RETURN>>"))
    assert run_here(SENDER, thinking, done("2")).output == "2"
    assert "stop" not in endpoint.requests[1]


def test_a_model_that_thinks_inline_is_not_stopped_in_its_thinking(run_here, endpoint):
    result = run_here(SENDER, f"Hm.</think>{HI}", f"{BAD}<<CALL>> No.</think>{done()}")
    assert result.messages == ["hi"]
    assert result.output == "done"


@pytest.mark.parametrize("reply", ["I am thinking.", call("nope")])
def test_five_replies_that_lead_nowhere_end_the_run(run, endpoint, reply):
    result = run(SENDER, *[reply] * 5)
    assert result.status == 4
    assert len(endpoint.requests) == 5
    assert "--protocol schema" in result.err
    assert reply.splitlines()[0] in result.err.partition("The last one:")[2]


def test_progress_resets_the_count(run_here):
    thoughts = [f"Thought {number}." for number in range(6)]
    replies = [*thoughts, *[call("nope")] * 4, *[HI] * 6, *["Same."] * 4, done()]
    assert run_here(SENDER, *replies).status == "ok"

"""Only a whole reply is an answer, and all of its text is."""

import json

import pytest
from conftest import agent_using
from scripted import Raw, call, chunk, done, refusal, stream

SENDER = agent_using("send_message")
HI = '{"name": "send_message", "message": "hi"}'
NATIVE = [{"id": "a", "function": {"name": "send_message", "arguments": '{"message": "hi"}'}}]
KEY = "sk-live-0123456789abcdefghij"
protocols = pytest.mark.parametrize("protocol", ["text", "tools", "schema"])


def answer(protocol, text):
    return {"text": done(text), "tools": text, "schema": call("finish", answer=text)}[protocol]


def at_once(finish, **message):
    return Raw({"choices": [{"message": message, "finish_reason": finish}]})


def streamed(finish, **delta):
    return stream(chunk(**delta), chunk(finish))


@protocols
@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (at_once("stop", content=None, refusal="I cannot help"), "I cannot help"),
        (at_once(None, refusal="I cannot help"), "I cannot help"),
        (stream(chunk(refusal="I can"), chunk("stop", refusal="not help")), "I cannot help"),
        (at_once("stop", content=[{"type": "refusal", "refusal": "Never"}]), "Never"),
        (streamed("content_filter: PROHIBITED_CONTENT", content=done()), "PROHIBITED_CONTENT"),
        (at_once("SAFETY", content=done()), "SAFETY"),
        (streamed("refusal", tool_calls=NATIVE), "refusal"),
        (stream(chunk("recitation", content=done()), chunk("stop")), "recitation"),
        (
            stream({"choices": [{"finish_reason": "stop", "native_finish_reason": "SPII"}]}),
            "SPII",
        ),
        (refusal(400, "The image was filtered", code="content_filter"), "was filtered"),
        (stream({"error": {"message": "Output blocked by content filtering policy"}}), "blocked"),
    ],
)
def test_a_refusal_ends_the_run_at_once(run_here, endpoint, protocol, reply, reason):
    result = run_here(SENDER, reply, protocol=protocol)
    assert result.status == "endpoint"
    assert reason in result.error
    assert result.messages == []
    assert len(endpoint.requests) == 1


def test_a_refusal_is_exit_3_with_nothing_on_stdout(run):
    result = run(SENDER, at_once("stop", refusal="I cannot help"), args=["--protocol=tools"])
    assert result.status == 3
    assert result.out == ""
    assert "I cannot help" in result.err


@protocols
@pytest.mark.parametrize("finish", ["STOP", "end_turn", "eos", "stop_sequence", "COMPLETE"])
def test_each_spelling_of_a_whole_reply_is_an_answer(run_here, protocol, finish):
    reply = streamed(finish, content=answer(protocol, "right"))
    assert run_here(SENDER, reply, protocol=protocol).output == "right"


@protocols
@pytest.mark.parametrize("send", [at_once, streamed])
@pytest.mark.parametrize(
    "finish",
    ["length", "MAX_TOKENS", "model_length", "OTHER", "MALFORMED_FUNCTION_CALL", "tool_calls"],
)
def test_no_other_finish_reason_gives_an_answer(run_here, protocol, send, finish):
    first = send(finish, content=answer(protocol, "wrong"))
    assert run_here(SENDER, first, answer(protocol, "right"), protocol=protocol).output == "right"


@pytest.mark.parametrize("protocol", ["text", "tools"])
def test_a_native_call_in_a_cut_reply_is_not_run(run_here, endpoint, protocol):
    result = run_here(SENDER, streamed("length", tool_calls=NATIVE), done(), protocol=protocol)
    assert result.messages == []
    assert "cut off" in endpoint.told()


def rejected(attempt):
    return refusal(400, "Failed to call", code="tool_use_failed", failed_generation=attempt)


@protocols
@pytest.mark.parametrize(
    "attempt",
    [
        "",
        "maybe",
        done("prompt is too long"),
        "<function=send_message>hi",
        call("finish", answer=""),
    ],
)
def test_a_rejected_call_is_never_an_answer(run_here, protocol, attempt):
    result = run_here(SENDER, rejected(attempt), answer(protocol, "right"), protocol=protocol)
    assert result.output == "right"


@protocols
def test_a_rejected_call_that_is_valid_is_run(run_here, protocol):
    result = run_here(SENDER, rejected(HI), answer(protocol, "right"), protocol=protocol)
    assert result.messages == ["hi"]


@protocols
@pytest.mark.parametrize("source", [SENDER, "# root\nWrite the code."])
def test_a_tag_in_an_answers_code_is_text(run, protocol, source):
    code = "def visible(text):\n    return text.split('</think>')[-1]"
    is_plain = protocol == "schema" and source != SENDER
    result = run(
        source, code if is_plain else answer(protocol, code), args=["--protocol", protocol]
    )
    assert result.out == f"{code}\n"


def test_content_beside_a_reasoning_field_holds_no_thinking(run_here):
    reply = stream(chunk(reasoning_content="Hm."), chunk("stop", content="a\n</think>\nb"))
    assert run_here(SENDER, reply, protocol="tools").output == "a\n</think>\nb"


def test_a_later_block_of_thinking_is_kept_but_not_run(run_here):
    text = f"For example:\n<think>\n{HI}\n</think>\nand so on."
    result = run_here(SENDER, done(text))
    assert result.output == text
    assert result.messages == []


@pytest.mark.parametrize(
    "text",
    [
        "End a call with <<CALL>> and wait.",
        "It is written as value<<CALL>>, with no space.",
        "Use <<RETURN>> or <<CALL>> there.",
        "The markers:\n```\n<<RETURN>>\n<<CALL>>\n```",
        '{"name": "Ann"}\nis followed by `<<CALL>>`.',
    ],
)
def test_an_answer_that_the_stop_sequence_cut_is_asked_for_again(run_here, endpoint, text):
    assert run_here(SENDER, done(text), done(text)).output == text
    assert "stop" not in endpoint.requests[1]


def test_text_after_the_marker_is_dropped_with_a_warning(run):
    result = run(SENDER, f"{done('One.')}\nAnd two.", args=["--json"])
    assert result.json["output"] == "One."
    (warning,) = result.json["warnings"]
    assert "And two." in warning


@protocols
def test_text_before_a_lone_closing_tag_is_dropped_with_a_warning(run, protocol):
    reply = f"Part one.</think>\n{answer(protocol, 'Part two.')}"
    result = run(SENDER, reply, args=["--json", "--protocol", protocol])
    assert result.json["output"] == "Part two."
    (warning,) = result.json["warnings"]
    assert "Part one." in warning


@protocols
def test_a_lone_closing_tag_on_its_own_line_needs_no_warning(run, protocol):
    reply = f"Let me see.\n</think>\n\n{answer(protocol, 'Four.')}"
    result = run(SENDER, reply, args=["--json", "--protocol", protocol])
    assert result.json["output"] == "Four."
    assert result.json["warnings"] == []


@pytest.mark.parametrize("opening, warnings", [("", 0), ("<think>", 1)])
def test_a_lone_closing_tag_needs_no_warning_after_an_earlier_one(run, opening, warnings):
    result = run(SENDER, f"{opening}Hm.</think>{HI}", f"Hm.</think>{done()}", args=["--json"])
    assert result.json["output"] == "done"
    assert len(result.json["warnings"]) == warnings


def test_a_whole_block_of_thinking_and_thinking_before_a_call_need_no_warning(run):
    result = run(SENDER, f"Hm.</think>{HI}", f"<think>Hm.</think>{done()}", args=["--json"])
    assert result.json["warnings"] == []


@protocols
def test_a_secret_in_an_answer_is_hidden_with_a_warning(run, monkeypatch, protocol):
    monkeypatch.setenv("MENTALS_API_KEY", KEY)
    result = run(SENDER, answer(protocol, f"It is {KEY}."), args=["--json", "--protocol", protocol])
    assert result.json["output"] == "It is [hidden key]."
    (warning,) = result.json["warnings"]
    assert "wrote a secret" in warning


def test_an_answer_that_only_quotes_the_mark_of_a_secret_needs_no_warning(run):
    assert run(SENDER, done("It is [hidden key]."), args=["--json"]).json["warnings"] == []


@pytest.mark.parametrize("field", ["content", "reasoning_content"])
def test_a_key_in_streamed_pieces_is_hidden(run_here, monkeypatch, field):
    monkeypatch.setenv("MENTALS_API_KEY", KEY)
    pieces = [chunk(**{field: letter}) for letter in f"It is {KEY}."]
    events = []
    run_here(SENDER, stream(*pieces, chunk("stop", content=done(" s"))), on_event=events.append)
    shown = "".join(event.text for event in events if event.type == "streamed")
    assert shown == done("It is [hidden key]. s")


def test_the_start_of_a_key_in_a_stream_that_breaks_off_is_not_shown(run_here, monkeypatch):
    monkeypatch.setenv("MENTALS_API_KEY", KEY)
    events = []
    run_here(SENDER, stream(chunk(content=KEY[:-1])), done(), on_event=events.append)
    assert KEY[:8] not in json.dumps([e.text for e in events if e.type == "streamed"])


def test_text_that_only_begins_like_a_key_is_shown_in_the_end(run_here, monkeypatch):
    monkeypatch.setenv("MENTALS_API_KEY", KEY)
    events = []
    run_here(SENDER, "Do the task", protocol="tools", on_event=events.append)
    assert "".join(event.text for event in events if event.type == "streamed") == "Do the task"

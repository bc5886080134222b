"""A run copes with the ways in which real servers misbehave."""

import json
import socket

import pytest
from conftest import agent_using, mentals, write
from scripted import HANG, Raw, call, chunk, done, refusal, stream

from mentals.models.apis import endpoint as endpoint_module
from mentals.models.apis.faults import Fault

PLAIN = "# root\nAnswer."
WHOLE = chunk("stop", content=done("right"))
HALF = chunk(content=done("wrong"))


@pytest.mark.parametrize(
    "fault",
    [
        *(refusal(status) for status in (408, 409, 429, 500, 502, 503, 529)),
        refusal(429, "You exceeded your current quota", status="RESOURCE_EXHAUSTED"),
        refusal(429, "Rate limit: reduce the length of the messages", code="rate_limit_exceeded"),
        Raw("<html>Bad gateway</html>", 502),
        Raw("", 400, {"x-should-retry": "true"}),
        Raw('{"choices": [{"mess'),
        Raw({"error": {"message": "overloaded"}}),
        Raw({"choices": []}),
        Raw({"choices": [3]}),
        Raw(""),
        stream(HALF),
        stream(HALF, "data: [DONE]"),
        stream(HALF, chunk("error")),
        stream(HALF, cut=True),
        stream(HALF, {"error": {"message": "overloaded"}}),
        stream(HALF, 'error: {"code": 500, "message": "slot died"}', chunk("stop")),
        stream(HALF, "data: {broken", chunk("stop")),
    ],
)
def test_a_transient_fault_is_retried(run_here, no_waiting, fault):
    assert run_here(PLAIN, fault, done("right")).output == "right"


@pytest.mark.parametrize(
    "reply",
    [
        stream(": keep-alive", "event: ping", "event: ping\ndata:", {"choices": []}, WHOLE),
        stream(chunk(content=None, role="assistant"), WHOLE, {"choices": None, "usage": None}),
        Raw(f"data:{json.dumps(WHOLE)}\r\n\r\n"),
        Raw(json.dumps({"choices": [{"message": {"content": done("right")}}]}, indent=2)),
    ],
)
def test_an_odd_but_whole_reply_is_read_and_its_usage_estimated(run_here, reply):
    result = run_here(PLAIN, reply)
    assert result.output == "right"
    assert result.usage.input_tokens > 100


def test_a_line_separator_does_not_split_an_event(run_here):
    event = json.dumps(chunk("stop", content=done("a\u2028b\x85c")), ensure_ascii=False)
    assert run_here(PLAIN, stream(f"data: {event}")).output == "a\u2028b\x85c"


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (refusal(401, "Incorrect API key"), "MENTALS_API_KEY"),
        (refusal(404, "no such model"), "/v1"),
        (refusal(429, type="insufficient_quota"), "credit"),
        (refusal(429, code="project_spend_limit_exceeded"), "credit"),
        (Raw([{"error": {"code": 400, "message": "in a list"}}], 400), "HTTP 400: in a list"),
        (Raw({"error": "just text"}, 400), "HTTP 400: just text"),
        (Raw({"error": {"code": 401, "message": "inside a 200"}}), "HTTP 401: inside a 200"),
        (Raw("<!doctype html>\n<p>Sign in"), "not a chat completion"),
        (Raw("", 429, {"retry-after": "200"}), "wait of 200 s"),
        (stream(chunk("content_filter")), "content filter"),
    ],
)
def test_a_permanent_fault_is_named_at_once(run_here, endpoint, fault, words):
    result = run_here(PLAIN, fault)
    assert result.status == "endpoint"
    assert len(endpoint.requests) == 1
    assert words in result.error


def test_five_retries_are_shown_and_then_the_status_is_3(run, endpoint):
    result = run(PLAIN, *[refusal(503, "busy")] * 6)
    assert result.status == 3
    assert result.out == ""
    assert result.err.count("; retry ") == 5
    assert "failed: HTTP 503: busy\n  in root (a.gen:1)" in result.err


def test_waits_double_unless_the_server_names_one(run_here, monkeypatch):
    monkeypatch.setattr(endpoint_module.random, "uniform", lambda *_: 1)
    events = []
    faults = [Raw("", 500), Raw("", 500), Raw("", 429, {"retry-after": "0.3"})]
    run_here(PLAIN, *faults, done(), on_event=events.append)
    assert [e.text[-5:] for e in events if e.type == "notice"] == ["0.5 s", "1.0 s", "0.3 s"]


def test_a_wait_may_be_a_date_or_stand_in_the_body():
    assert Fault("", 429, {"retry-after": "Wed, 21 Oct 2015 07:28:00 GMT"}).retry_after() == 0
    assert Fault("", 429, {"retry-after": "soon"}).retry_after() is None
    assert Fault([{"error": {"details": [{"retryDelay": "17s"}]}}], 429).retry_after() == 17


def test_a_server_that_is_down(run_here, no_waiting):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        result = run_here(PLAIN, endpoint=f"http://127.0.0.1:{unused.getsockname()[1]}/v1")
    assert result.status == "endpoint"
    assert "the connection failed" in result.error


def test_a_silent_server_meets_the_deadline(run_here, monkeypatch):
    monkeypatch.setattr(endpoint_module.Endpoint.__init__, "__defaults__", (0.5, True))
    assert "no whole reply in 0.5 s" in run_here(PLAIN, HANG).error


@pytest.mark.parametrize(
    ("name", "fault"),
    [
        ("stop", refusal(400, "Unsupported parameter: 'stop' is not supported", param="stop")),
        ("temperature", refusal(400, "Only the default (1) is supported", param="temperature")),
        ("stream_options", Raw({"detail": [{"loc": ["body", "stream_options"]}]}, 422)),
        ("stream", refusal(400, "Your organization must be verified to stream this model")),
    ],
)
def test_a_refused_parameter_is_left_out_from_then_on(run_here, endpoint, name, fault):
    result = run_here(agent_using("send_message"), fault, call("send_message", message="a"), done())
    assert result.status == "ok"
    assert [name in request for request in endpoint.requests] == [True, False, False]


FULL = [
    refusal(400, "too much", code="context_length_exceeded"),
    refusal(400, "This model's maximum context length is 8192 tokens"),
    refusal(400, "prompt is too long: 210000 tokens > 200000 maximum"),
    refusal(413, type="request_too_large"),
    Raw([{"error": {"message": "The input token count (9) exceeds the maximum allowed"}}], 400),
    refusal(500, "the input length exceeds the context length"),
    refusal(400, "tokens to keep is greater than the context length"),
    refusal(400, "Please reduce the length of the messages"),
    stream('error: {"code": 400, "message": "the request exceeds the available context size"}'),
]


@pytest.mark.parametrize("fault", FULL)
def test_an_input_that_does_not_fit_is_never_shortened(run_here, endpoint, fault):
    result = run_here(PLAIN, fault, input="diff " * 5000)
    assert result.status == "limit"
    assert len(endpoint.requests) == 1


def test_a_full_context_shortens_the_oldest_results_and_goes_on(run, endpoint):
    for name in "abcdef":
        write(name, f"{name * 5} " * 500)
    replies = [*(call("read_file", file_path=name) for name in "abcdef"), done()]

    def window(request):
        return FULL[0] if len(json.dumps(request["messages"])) > 14_000 else replies.pop(0)

    result = run(agent_using("read_file"), *[window] * 9, args=["keep " * 400])
    assert result.status == 0
    assert result.out == "done\n"
    assert "context is full" in result.err
    assert "keep " * 400 in endpoint.text()
    assert "aaaaa " * 400 not in endpoint.text()
    assert "fffff " * 400 in endpoint.text()


def test_usage_and_cost_are_reported(run):
    usage = {"prompt_tokens": 400, "completion_tokens": 50}
    reply = stream(WHOLE, {"usage": {**usage, "prompt_tokens_details": {"cached_tokens": 300}}})
    result = run(PLAIN, reply, env={"MENTALS_INPUT_PRICE": "10", "MENTALS_OUTPUT_PRICE": "20"})
    closing = result.err.splitlines()[-1]
    assert "scripted · 1 step (NLOP) · 400 tokens in (300 cached), 50 out" in closing
    assert "tok/s · cost $0.0050" in closing


def test_an_endpoint_may_have_a_query_or_the_whole_path(stage, endpoint):
    stage(PLAIN, done())
    assert mentals("a.gen", "--endpoint", f"{endpoint.url}/chat/completions/?v=1").status == 0
    assert endpoint.paths == ["/v1/chat/completions?v=1"]


def test_a_large_input_leaves_the_remaining_room_to_the_results(run_here, endpoint):
    write("large", "l" * 25_000)
    write("small", "s" * 1000)
    replies = [*(call("read_file", file_path=name) for name in ["large", "small", "small"]), done()]

    def window(request):
        return FULL[0] if len(json.dumps(request["messages"])) > 100_000 else replies.pop(0)

    assert run_here(agent_using("read_file"), *[window] * 6, input="i" * 80_000).status == "ok"
    assert endpoint.text().count("s" * 1000) == 2


def test_reading_a_long_prompt_shows_its_progress(run):
    def reading(total):
        steps = ({"total": total, "cache": 100, "processed": n} for n in (100, 350, total))
        return stream(*(chunk() | {"prompt_progress": each} for each in steps), WHOLE)

    assert "reading 1,000 tokens 25%" in run(PLAIN, reading(1100)).err
    assert "reading" not in run(PLAIN, reading(400)).err

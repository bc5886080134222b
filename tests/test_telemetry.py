"""A run can be watched elsewhere: as JSON Lines, and as spans at an OTLP receiver."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from conftest import installed, mentals, serving, users_config, write
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from scripted import call, done

AGENT = "# root\n## use: guide\nPlan.\n# guide\n## use: read_file\nGuide."
REPLIES = (
    call("guide", input="private-a"),
    call("read_file", file_path="f"),
    done("private-b"),
    done(),
)


class Receiver(ThreadingHTTPServer):
    """Takes OTLP over HTTP, and decodes it with OpenTelemetry's own definitions."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.spans, self.bodies, self.faults, self.closing = [], b"", [], threading.Event()

    def lineages(self):
        by_id = {span.span_id: span for span in self.spans}

        def names(span):
            parent = by_id.get(span.parent_span_id)
            return [*(names(parent) if parent else ()), span.name.split()[-1]]

        return sorted(" > ".join(names(span)) for span in self.spans)


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        self.server.bodies += body
        for resource in ExportTraceServiceRequest.FromString(body).resource_spans:
            self.server.spans += (span for scope in resource.scope_spans for span in scope.spans)
        self.send_response(200 if self.path == "/v1/traces" else 404)
        self.end_headers()

    def log_message(self, *_):
        pass


def attributes(span):
    return {each.key: each.value.ListFields()[0][1] for each in span.attributes}


@pytest.fixture
def receiver(stage, monkeypatch):
    stage(AGENT, *REPLIES)
    write("f", "private-c")
    for server in serving(Receiver()):
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        yield server


def test_spans_are_nested_with_tokens_and_cost_and_no_content(receiver):
    users_config("[llm]\ninput_price = 10\noutput_price = 100")
    trace = "0af7651916cd43dd8448eb211c80319c"
    assert (
        installed("a.gen", "-q", env={"TRACEPARENT": f"00-{trace}-b7ad6b7169203331-01"}).err == ""
    )
    below = ["guide", "guide > read_file", *["guide > scripted"] * 2, *["scripted"] * 2]
    assert receiver.lineages() == ["a.gen", "a.gen > root", *(f"a.gen > root > {e}" for e in below)]
    request = attributes(next(span for span in receiver.spans if span.name == "chat scripted"))
    assert request["gen_ai.usage.input_tokens"] == 100
    assert request["gen_ai.usage.cost"] == pytest.approx(0.002)
    assert attributes(receiver.spans[-1])["mentals.cost"] == pytest.approx(0.008)
    assert {span.trace_id.hex() for span in receiver.spans} == {trace}
    assert b"private" not in receiver.bodies


def test_content_is_exported_on_request_and_a_secret_never(receiver):
    write("f", "private-c ghp_0123456789abcdef")
    env = {"OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": "true"}
    installed("a.gen", env=env | {"GITHUB_TOKEN": "ghp_0123456789abcdef"})
    assert all(f"private-{letter}".encode() in receiver.bodies for letter in "abc")
    assert b"ghp_" not in receiver.bodies


def test_a_resume_exports_no_step_twice(receiver):
    assert installed("a.gen", "--max-steps=2").status == 4
    assert attributes(receiver.spans[-1])["error.type"] == "limit"
    assert installed("resume", "last", "--max-steps=9").status == 0
    steps = [span for span in receiver.spans if span.name.startswith(("chat", "execute_tool"))]
    paths = [attributes(span)["mentals.path"] for span in steps]
    assert len(paths) == len(set(paths)) == 5
    assert receiver.lineages().count("a.gen > root > guide > scripted") == 2


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("OTEL_SDK_DISABLED", "TRUE"),
        ("OTEL_TRACES_EXPORTER", "none"),
        ("OTEL_BSP_MAX_QUEUE_SIZE", "100"),
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc"),
    ],
)
def test_other_settings_export_nothing_and_stop_no_run(receiver, variable, value):
    result = installed("a.gen", env={variable: value})
    assert result.status == 0
    assert receiver.spans == []
    assert ("no trace is exported" in result.err) == (value in ("grpc", "100"))


def test_events_are_added_to_a_file_and_a_resume_marks_the_replayed_ones(stage):
    stage(AGENT, *REPLIES)
    mentals("a.gen", "--events=e.jsonl", "--max-steps=2")
    mentals("resume", "last", "--events=e.jsonl", "--max-steps=9")
    events = list(map(json.loads, Path("e.jsonl").read_text().splitlines()))
    replies = [each["replayed"] for each in events if each["type"] == "replied"]
    assert replies == [False, False, True, True, False, False]
    assert events[-1]["answer"] == "done"
    assert Path("e.jsonl").stat().st_mode & 0o077 == 0


def test_a_file_of_events_that_cannot_be_written(stage, endpoint):
    stage("# root", done())
    assert mentals("a.gen", "--events=no/e.jsonl").status == 2
    assert endpoint.requests == []
    result = mentals("a.gen", "--events=/dev/full")
    assert result.out == "done\n"
    assert result.err.count("no more events") == 1


def test_show_gives_calls_and_replies_as_json(run):
    write("f", "text")
    run(AGENT, *REPLIES)
    shown = mentals("show", "last", "--json").json
    assert [each["answer"] for each in shown["calls"]] == ["done", "private-b"]
    assert shown["calls"][1]["input"] == "private-a"
    assert [(each["name"], each["result"]) for each in shown["tool_calls"]] == [
        ("read_file", "text")
    ]
    assert [each["step"] for each in shown["replies"]] == [1, 2, 3, 4]
    assert shown["replies"][1]["calls"] == [{"name": "read_file", "arguments": {"file_path": "f"}}]

"""Serve a chat endpoint on loopback that replies from a script, as strictly as any server."""

import json
import re
import threading
import zlib
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise

USAGE = {"prompt_tokens": 100, "completion_tokens": 10}


def call(name, /, **arguments):
    return f"```json\n{json.dumps({'name': name, **arguments})}\n```\n<<CALL>>"


def calls(*objects):
    return f"```json\n{json.dumps(objects)}\n```\n<<CALL>>"


def done(answer="done"):
    return f"{answer}\n<<RETURN>>"


def bash(command):
    return call("execute_bash_command", command=command)


def python(script, **more):
    return call("execute_python_script", script=script, **more)


@dataclass
class Raw:
    """A response exactly as given. `body` is bytes, text, or a value to send as JSON."""

    body: object = b""
    status: int = 200
    headers: dict = field(default_factory=dict)
    cut: bool = False  # promise more bytes than are sent


HANG = object()


def refusal(status, message="no", /, **fields):
    return Raw({"error": {"message": message, **fields}}, status, {"retry-after-ms": "1"})


def chunk(finish=None, **delta):
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}


def stream(*events, **options):
    lines = (e if isinstance(e, str) else f"data: {json.dumps(e)}" for e in events)
    body = "".join(f"{line}\n\n" for line in lines)
    return Raw(body, headers={"content-type": "text/event-stream"}, **options)


def native(name, id="call_1", /, **arguments):
    function = {"name": name, "arguments": json.dumps(arguments)}
    calls = [{"index": 0, "id": id, "type": "function", "function": function}]
    return stream(chunk(tool_calls=calls), chunk("tool_calls"))


def text_in(message):
    content = message["content"] or ""
    return content if isinstance(content, str) else content[0]["text"]


def order_fault(messages, may_be_begun=False):
    roles = [message["role"] for message in messages]
    is_begun = roles[-1] == "assistant" and not may_be_begun
    if roles[:2] != ["system", "user"] or "system" in roles[1:] or is_begun:
        return f"bad roles {roles}"
    if any(a == b != "tool" for a, b in pairwise(roles)):
        return f"roles must alternate: {roles}"
    if not all(text_in(m).strip() or m.get("tool_calls") for m in messages):
        return "a turn is empty"
    asked = [each["id"] for m in messages for each in m.get("tool_calls", ())]
    answered = [m["tool_call_id"] for m in messages if m["role"] == "tool"]
    return None if asked == answered else f"calls {asked} have the results {answered}"


class Endpoint(ThreadingHTTPServer):
    """Each item of `script` is a text, a `Raw`, `HANG`, or a function from a request to those."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.script, self.requests, self.headers, self.paths, self.faults = [], [], [], [], []
        self.bodies = []  # the bytes of each request
        self.embedded, self.synonyms, self.dimensions = [], {}, 512
        self.asked, self.closing = threading.Event(), threading.Event()

    def aside(self, path, request):
        """Answer a request that takes nothing from the script, or return None."""
        if path.endswith("/embeddings"):
            self.embedded += request["input"]
            return self.embed(request)
        return None

    def fault_in(self, path, request):
        return "messages" in request and order_fault(request["messages"], "grammar" in request)

    def written(self, path, request, reply):
        return as_response(reply, request) if isinstance(reply, str) else reply

    def embed(self, request):
        """Embed each text as a bag of words, in which `synonyms` fall together."""
        rows = []
        for index, text in enumerate(request["input"]):
            vector = [0.0] * self.dimensions
            for word in re.findall(r"\w{3,}", text.lower()):
                vector[zlib.crc32(self.synonyms.get(word, word).encode()) % len(vector)] += 1
            rows.append({"index": index, "embedding": vector})
        return Raw({"data": rows[::-1]})

    def text(self, index=-1):
        """Return all the text of one request."""
        return "\n".join(map(text_in, self.requests[index]["messages"]))

    def told(self, index=-1):
        """Return the last turn of one request."""
        return text_in(self.requests[index]["messages"][-1])

    def images(self, index=-1):
        """Return the addresses of the images in one request."""
        lists = (
            m["content"] for m in self.requests[index]["messages"] if type(m["content"]) is list
        )
        return [part["image_url"]["url"] for parts in lists for part in parts[1:]]

    def handle_error(self, request, client_address):
        """Clients that hang up are part of the tests."""


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        server = self.server
        body = self.rfile.read(int(self.headers["content-length"]))
        request = json.loads(body)
        if aside := server.aside(self.path, request):
            return self.send(aside)
        server.bodies.append(body)
        server.requests.append(request)
        server.headers.append({name.lower(): value for name, value in self.headers.items()})
        server.paths.append(self.path)
        fault = server.fault_in(self.path, request)
        fault = fault or (not server.script and "the script ran out")
        if fault:
            server.faults.append(fault)
            return self.send(refusal(400, fault))
        reply = server.script.pop(0)
        reply = reply(request) if callable(reply) else reply
        server.asked.set()
        if reply is HANG:
            return server.closing.wait()
        return self.send(server.written(self.path, request, reply))

    def send(self, raw):
        body = raw.body if isinstance(raw.body, str | bytes) else json.dumps(raw.body)
        body = body.encode() if isinstance(body, str) else body
        self.send_response(raw.status)
        for name, value in {"content-type": "application/json", **raw.headers}.items():
            self.send_header(name, value)
        self.send_header("content-length", str(len(body) + raw.cut))
        self.end_headers()
        self.wfile.write(body)
        self.close_connection = raw.cut

    def log_message(self, *_):
        pass


def as_response(text, request):
    """Send a text as a real server does: in pieces, and ending before a stop sequence."""
    for stop in request.get("stop", ()):
        text = text.partition(stop)[0]
    if not request.get("stream"):
        choice = {"message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
        return Raw({"choices": [choice], "usage": USAGE})
    size = max(7, len(text) // 20)
    pieces = [chunk(content=text[at : at + size]) for at in range(0, len(text), size)]
    return stream(*pieces, chunk("stop"), {"choices": [], "usage": USAGE}, "data: [DONE]")

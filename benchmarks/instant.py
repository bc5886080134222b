"""The benchmarks share this endpoint, which answers at once, and a way to measure a process."""

import json
import os
import re
import subprocess
import sys
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple

MENTALS = str(Path(sys.executable).with_name("mentals"))
HOME = tempfile.TemporaryDirectory()  # for the journals


class Cost(NamedTuple):
    cpu: float  # seconds, user and system
    megabytes: float  # peak resident memory
    wall: float  # seconds


def measure(*command, expected=0, stdout=subprocess.DEVNULL):
    settings = ("MENTALS_", "OPENAI_", "LANGSMITH_", "LANGCHAIN_")
    environment = {k: v for k, v in os.environ.items() if not k.startswith(settings)}
    environment["MENTALS_HOME"] = environment["LLM_USER_PATH"] = HOME.name
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    streams = {"stdin": subprocess.DEVNULL, "stdout": stdout, "stderr": subprocess.DEVNULL}
    start = time.monotonic()
    process = subprocess.Popen(list(map(str, command)), env=environment, **streams)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != expected:
        sys.exit(f"exit {process.returncode} from {command}")
    unit = 1e6 if sys.platform == "darwin" else 1e3
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / unit, time.monotonic() - start)


class Instant(ThreadingHTTPServer):
    """This endpoint has the agent send a message at each request, and return at the last."""

    daemon_threads = True
    call = None  # in place of the message

    request_queue_size = 128

    def __init__(self, handler=None):
        super().__init__(("127.0.0.1", 0), handler or Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.expect(0)
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def expect(self, requests, keep=False):
        self.left, self.kept = requests, [] if keep else None

    def run(self, agent, requests, *more, keep=False):
        self.expect(requests, keep)
        return self.served(measure(MENTALS, agent, *self.options(requests), *more))

    def options(self, steps):
        return ["--model", "instant", "--endpoint", self.url, "--max-steps", steps]

    def served(self, cost):
        if self.left:
            sys.exit(f"{self.left} requests were never made")
        return cost


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        request = self.rfile.read(int(self.headers["content-length"]))
        self.server.left -= 1
        if self.server.kept is not None:
            self.server.kept.append(request)
        message = self.reply_to(request)
        ending = {"index": 0, "finish_reason": "tool_calls" if "tool_calls" in message else "stop"}
        read = len(request) // 4
        usage = {"prompt_tokens": read, "completion_tokens": 20, "total_tokens": read + 20}
        if re.search(rb'"stream": ?true', request):
            chunks = [
                {"choices": [{"index": 0, "delta": message}]},
                {"choices": [{"delta": {}, **ending}]},
                {"choices": [], "usage": usage},
            ]
            events = (f"data: {each}\n\n" for each in [*map(json.dumps, chunks), "[DONE]"])
            kind, body = "text/event-stream", "".join(events).encode()
        else:
            whole = {"id": f"reply_{self.server.left}", "object": "chat.completion", "created": 1}
            whole |= {"model": "instant", "choices": [{"message": message, **ending}]}
            kind, body = "application/json", json.dumps(whole | {"usage": usage}).encode()
        self.send_response(200)
        self.send_header("content-type", kind)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def reply_to(self, request):
        return {"role": "assistant", "content": self.text_for(request)}

    def text_for(self, request):
        call = self.server.call or {"name": "send_message", "message": f"{self.server.left} to go"}
        return f"```json\n{json.dumps(call)}\n```\n" if self.server.left else "Done.<<RETURN>>"

    def log_message(self, *_):
        pass

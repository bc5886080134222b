"""This module serves a small web site on loopback."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Site(ThreadingHTTPServer):
    """Serves the pages that a test sets up, and records each request in `asked`."""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.host = f"127.0.0.1:{self.server_port}"
        self.pages = {}
        self.asked = []
        self.faults = []
        self.closing = threading.Event()

    def serve(self, path, body, kind="text/html", status=200, **headers):
        """Set up a page, and return its URL. With a `body` of None, the response never ends."""
        body = body.encode() if isinstance(body, str) else body
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        self.pages[path] = status, {"content-type": kind, **headers}, body
        return f"http://{self.host}{path}"

    def handle_error(self, request, client_address):
        """Ignore the error, since clients that hang up are part of the tests."""


class Handler(BaseHTTPRequestHandler):
    """Answers one request to a `Site`."""

    def do_GET(self):
        sent = self.rfile.read(int(self.headers.get("content-length", 0))).decode()
        self.server.asked.append(
            f"{self.headers['host']} {self.command} {self.path} {sent}".strip()
        )
        status, headers, body = self.server.pages.get(self.path.partition("?")[0], (404, {}, b""))
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        if body is None:
            self.server.closing.wait()
        self.wfile.write(body or b"")

    do_POST = do_GET

    def log_message(self, *_):
        pass

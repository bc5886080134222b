"""This module has a proxy on loopback, which speaks both HTTP and SOCKS5 on one port.

with Proxy(site.server_port) as proxy:
    monkeypatch.setenv("ALL_PROXY", proxy.url("socks"))
    ...
    assert proxy.asked == ["models.test:80"]
"""

import base64
import os
import select
import socket
import threading
from contextlib import suppress
from socketserver import StreamRequestHandler, ThreadingTCPServer
from urllib.parse import urlsplit

SOCKS_VERSION = b"\x05"
_NO_PASSWORD, _PASSWORD = b"\x00", b"\x02"
_IPV4, _NAME = 1, 3


def forget_network_settings(monkeypatch):
    """Remove the proxies and the certificates of whoever runs the tests."""
    for name in list(os.environ):
        if name.upper().endswith(("_PROXY", "_CA_BUNDLE")) or name.startswith("SSL_CERT_"):
            monkeypatch.delenv(name)


class Proxy(ThreadingTCPServer):
    """Forwards every request to one port on loopback, whatever host is asked for.

    `asked` has a `HOST:PORT` for each connection, and `methods` has its `CONNECT`, `SOCKS`, or the
    method of a request in absolute form. `login` is the `USER:PASSWORD` that it demands.
    """

    daemon_threads = True

    def __init__(self, target_port, login=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.target_port = target_port
        self.login = login
        self.refuses_tunnels = False
        self.asked = []
        self.methods = []

    def url(self, scheme="http"):
        login = f"{self.login}@" if self.login else ""
        return f"{scheme}://{login}127.0.0.1:{self.server_address[1]}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(StreamRequestHandler):
    """Serves one connection to a `Proxy`."""

    rbufsize = 0  # a buffer would swallow the first bytes that are meant for the target

    def handle(self):
        with suppress(OSError):  # clients that hang up are part of the tests
            first = self._read(1)
            opening = self._greet_socks() if first == SOCKS_VERSION else self._greet_http(first)
            if opening is not None:
                self._relay(opening)

    def _read(self, size):
        data = b""
        while len(data) < size:
            if not (piece := self.rfile.read(size - len(data))):
                raise ConnectionResetError
            data += piece
        return data

    def _read_counted(self):
        return self._read(self._read(1)[0])

    def _record(self, method, host, port):
        self.server.methods.append(method)
        self.server.asked.append(f"[{host}]:{port}" if ":" in host else f"{host}:{port}")

    def _greet_socks(self):
        """Answer the handshake. Return the bytes to send the target first, or None to hang up."""
        self._read_counted()
        self.wfile.write(SOCKS_VERSION + (_PASSWORD if self.server.login else _NO_PASSWORD))
        if self.server.login:
            self._read(1)
            login = b":".join([self._read_counted(), self._read_counted()]).decode()
            self.wfile.write(bytes([1, login != self.server.login]))
            if login != self.server.login:
                return None
        kind = self._read(4)[3]
        if kind == _NAME:
            host = self._read_counted().decode()
        elif kind == _IPV4:
            host = socket.inet_ntop(socket.AF_INET, self._read(4))
        else:
            host = socket.inet_ntop(socket.AF_INET6, self._read(16))
        self._record("SOCKS", host, int.from_bytes(self._read(2)))
        self.wfile.write(SOCKS_VERSION + bytes([0, 0, _IPV4, 0, 0, 0, 0, 0, 0]))
        return b""

    def _greet_http(self, head):
        """Read a request. Return the bytes to send the target first, or None to hang up."""
        while not head.endswith(b"\r\n\r\n"):
            head += self._read(1)
        request_line, *lines = head.decode("latin-1").strip().split("\r\n")
        method, target, version = request_line.split()
        headers = {name.lower(): value for name, value in (e.split(": ", 1) for e in lines)}
        url = urlsplit(f"//{target}" if method == "CONNECT" else target)
        self._record(method, url.hostname, url.port or 80)
        login = base64.b64decode(headers.pop("proxy-authorization", "").removeprefix("Basic "))
        if self.server.login and login.decode() != self.server.login:
            return self._refuse("407 Proxy Authentication Required")
        if method == "CONNECT":
            if self.server.refuses_tunnels:
                return self._refuse("403 Forbidden")
            self.wfile.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
            return b""
        # RFC 9112 has a proxy take `Host` from the URL. Each request gets its own connection.
        headers |= {"host": url.netloc, "connection": "close"}
        path = url._replace(scheme="", netloc="").geturl() or "/"
        lines = [f"{method} {path} {version}", *map(": ".join, headers.items()), "", ""]
        return "\r\n".join(lines).encode("latin-1")

    def _refuse(self, status):
        self.wfile.write(f"HTTP/1.1 {status}\r\nContent-Length: 0\r\n\r\n".encode())

    def _relay(self, opening):
        with socket.create_connection(("127.0.0.1", self.server.target_port)) as target:
            target.sendall(opening)
            other_end = {self.connection: target, target: self.connection}
            while True:
                for source in select.select(list(other_end), [], [])[0]:
                    if not (data := source.recv(65536)):
                        return
                    other_end[source].sendall(data)

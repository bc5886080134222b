"""This module leads a person through a login in a browser, which may be on another machine."""

import os
import sys
import threading
import webbrowser
from contextlib import nullcontext

from mentals.cli.terminal.stdin import Stdin
from mentals.cli.terminal.streams import STDIN, write_stderr


class LoginPrompt:
    """Shows the authorization URL on stderr, and reads a pasted address from stdin."""

    def __init__(self, server_url: str, may_open_browser: bool) -> None:
        self._server_url = server_url
        self._may_open_browser = may_open_browser
        self._stdin = Stdin(lambda _: nullcontext(), lambda _: None)

    def show(self, url: str) -> None:
        write_stderr(
            [(f"To log in to {self._server_url}, open this address:\n", "")],
            [(url, "cyan")],
            [("\nA browser on another machine ends on a page that does not load.", "dim")],
            [("In that case, paste that page's address here.", "dim")],
        )
        if self._may_open_browser and _has_browser():
            # Some browsers return only when they are closed.
            threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()

    async def pasted(self) -> str | None:
        return await self._stdin.line(STDIN)

    def reject_pasted(self) -> None:
        text = "That is not this login's address. Paste all of it, from http://127.0.0.1 on."
        write_stderr([(text, "yellow")])


def _has_browser() -> bool:
    """Without a display, `webbrowser` would let a text browser take over the terminal."""
    if any(map(os.environ.get, ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY"))):
        return True
    return sys.platform == "darwin" and "SSH_CONNECTION" not in os.environ

"""A diff shows a person how a call would change a file."""

import difflib
from collections.abc import Callable

from mentals.base.documents import decode, unix_line_ends
from mentals.tools.filesystem.disk import Disk

_LARGEST_FILE = 200_000  # bytes; the time of a diff grows faster than its files


def diff(disk: Disk, name: str, change: Callable[[str], str]) -> str:
    """Compare a file's text with what `change` makes of it. Raises ValueError if it cannot."""
    path = disk.file(name)
    old = ""
    if path.exists():
        with disk.open(path) as file:
            data = file.read(_LARGEST_FILE + 1)
        if len(data) > _LARGEST_FILE or (document := decode(data)) is None:
            raise ValueError(f"{name} is too large, or is not text")
        old = unix_line_ends(document.text)
    target = str(path).removeprefix(f"{disk.folder}/")
    source = target if path.exists() else "(new)"
    lines = difflib.unified_diff(_lines(old), _lines(change(old)), source, target, lineterm="")
    return "\n".join(lines) or f"(no line of {target} changes, but perhaps its last line end)"


def _lines(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n") if text else []

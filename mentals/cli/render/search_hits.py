"""This module prints the hits of one search, for a program or for a person."""

import json
from collections.abc import Sequence

import msgspec

from mentals.base.text import one_line
from mentals.cli.terminal.streams import write_stdout
from mentals.core.hits import Hit

_EXCERPT = 300


def show_hits(hits: Sequence[Hit], as_json: bool) -> None:
    if as_json:
        write_stdout(json.dumps(msgspec.to_builtins(hits)))
        return
    for hit in hits:
        lines = [one_line(f"[{hit.number}] {hit.score:.2f} {hit.origin()}", _EXCERPT)]
        lines += [f"    {one_line(hit.text, _EXCERPT)}"]
        lines += [f"    ← {one_line(text, _EXCERPT // 3)}" for text in reversed(hit.chain)]
        lines += [f"    part of: {one_line(hit.summary, _EXCERPT)}"] if hit.summary else []
        write_stdout("\n".join(lines))
    if not hits:
        write_stdout("Nothing was found.")

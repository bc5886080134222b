"""This tool replaces one piece of a file, and changes no other byte of it."""

import difflib
import re
from collections.abc import Mapping
from itertools import islice

from mentals.base.documents import MEGABYTE, WHOLE_FILE_BYTES, unix_line_ends
from mentals.base.text import shorten
from mentals.core.ports import Outcome
from mentals.tools.calling import ToolError
from mentals.tools.family import Family
from mentals.tools.filesystem.diffs import diff
from mentals.tools.filesystem.line_ends import LINE_END, with_line_ends_of
from mentals.tools.filesystem.remarks import refuse_new_remarks, with_legacy_remark
from mentals.tools.filesystem.textfiles import read_text_file

_MOST_PLACES = 10
_MOST_LINES = 30
_COMPARED = 200  # characters of each line


class Editing(Family):
    """Edits a text file, or shows the nearest text if the piece is not there."""

    def preview_edit_file(self, arguments: Mapping[str, str]) -> str:
        def edit(text: str) -> str:
            before, after = text.split(unix_line_ends(arguments["old"]))  # or else ValueError
            return before + unix_line_ends(arguments["new"]) + after

        return diff(self.disk, arguments["file_path"], edit)

    async def edit_file(self, file_path: str, old: str, new: str) -> Outcome:
        path = self.disk.file(file_path, to_write=True)
        old, new = unix_line_ends(old), unix_line_ends(new)
        if not old or old == new:
            raise ToolError("`old` must be a piece of the file, and `new` must differ from it")
        if path.stat().st_size > WHOLE_FILE_BYTES:
            raise ToolError(f"{file_path} is larger than {WHOLE_FILE_BYTES // MEGABYTE} MB")
        with self.disk.open(path) as file:
            existing = read_text_file(file, file_path)
            file.seek(0)
            if existing.start.as_bytes() != file.read():
                raise ToolError(f"{file_path} is damaged, and an edit would change other bytes too")
        text = existing.start.text
        plain = unix_line_ends(text)  # as read_file shows it
        try:
            refuse_new_remarks(new, text)
            at = _only_place(plain, old, file_path)
            start, end = _in_original(text, at), _in_original(text, at + len(old))
            nearest = LINE_END.search(text, start) or LINE_END.search(text)
            piece = with_line_ends_of(text[start:end], new, nearest[0] if nearest else "\n")
            existing.check_can_hold(piece, in_place_of=old)
        except ToolError as error:
            outcome = Outcome(str(error), failed=True)
        else:
            edited = existing.start._replace(text=text[:start] + piece + text[end:])
            self.disk.replace(path, file_path, edited.as_bytes())
            outcome = Outcome(f"edited {file_path} at line {_line_of(plain, at)}")
        return with_legacy_remark(outcome, self.disk.name_of(path), existing.start.is_legacy)


def _only_place(text: str, old: str, name: str) -> int:
    places: list[int] = []
    at = -1
    while len(places) <= _MOST_PLACES and (at := text.find(old, at + 1)) >= 0:
        places.append(at)
    if not places:
        raise ToolError(f"`old` is not in {name}, which is unchanged. {_nearest(text, old)}")
    if len(places) > 1:
        lines = ", ".join(str(_line_of(text, at)) for at in places[:_MOST_PLACES])
        if len(places) > _MOST_PLACES:
            lines += " and more"
        advice = "Add the text around the right one."
        raise ToolError(f"`old` stands in {name} more than once, on lines {lines}. {advice}")
    return places[0]


def _nearest(text: str, old: str) -> str:
    """Show the lines that are most like `old`, among those that line up with its longest line."""
    lines = text.removesuffix("\n").split("\n")
    wanted = old.strip("\n").split("\n")[:_MOST_LINES]
    bare = [line.strip()[:_COMPARED] for line in lines]
    sought = [line.strip()[:_COMPARED] for line in wanted]
    anchor = max(sought, key=len)
    words = set(re.findall(r"\w+", anchor.lower()))
    by_words = sorted(set(bare), key=lambda line: (-sum(w in line.lower() for w in words), line))
    alike = difflib.get_close_matches(anchor, by_words[:500], n=5, cutoff=0.4)
    found = (at for at, line in enumerate(bare) if line and line in alike)
    starts = [max(0, at - sought.index(anchor)) for at in islice(found, 100)]
    if not starts:
        return "Nothing there is like it; read the file first."

    def likeness(start: int) -> float:
        pairs = zip(bare[start : start + len(sought)], sought, strict=False)
        return sum(difflib.SequenceMatcher(None, *pair).quick_ratio() for pair in pairs)

    best = max(starts, key=likeness)
    shown = shorten("\n".join(lines[best : best + len(wanted)]), 3000)
    return f"Spaces and case count. The nearest text starts on line {best + 1}:\n{shown}"


def _line_of(text: str, at: int) -> int:
    return text.count("\n", 0, at) + 1


def _in_original(text: str, at: int) -> int:
    """Convert an index into the text with LF line ends to an index into the text itself."""
    for match in re.finditer("\r\n", text):
        if match.start() >= at:
            break
        at += 1
    return at

"""This tool replaces a piece of a file, and changes no other byte of it."""

import difflib
import json
import re
import unicodedata
from bisect import bisect_left
from collections.abc import Mapping
from itertools import islice

from msgspec import convert

from mentals.base.documents import MEGABYTE, WHOLE_FILE_BYTES, unix_line_ends
from mentals.base.text import count, shorten
from mentals.core.ports import Outcome
from mentals.tools.calling import ToolError
from mentals.tools.family import Family
from mentals.tools.filesystem.diffs import diff
from mentals.tools.filesystem.line_ends import LINE_END, with_line_ends_of
from mentals.tools.filesystem.remarks import refuse_new_remarks, with_legacy_remark
from mentals.tools.filesystem.textfiles import read_text_file

_MOST_PLACES = 10
_MOST_LINES = 30
_LOOK_ALIKES = str.maketrans("‘’“”‐–—", "''\"\"---")
_COMPARED = 200  # characters of each line


class Editing(Family):
    """Edits a text file, or shows the nearest text if the piece is not there."""

    def preview_edit_file(self, arguments: Mapping[str, str]) -> str:
        def edit(text: str) -> str:
            pieces = text.split(unix_line_ends(arguments["old"]))
            is_for_all = convert(arguments.get("replace_all") or False, bool, strict=False)
            if len(pieces) == 1 or (len(pieces) > 2 and not is_for_all):
                raise ValueError("the call will change nothing")
            return unix_line_ends(arguments["new"]).join(pieces)

        return diff(self.disk, arguments["file_path"], edit)

    async def edit_file(
        self, file_path: str, old: str, new: str, replace_all: bool | None = None
    ) -> Outcome:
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
            places = _all_places(plain, old) if replace_all else []
            places = places or [_only_place(plain, old, file_path)]
            existing.check_can_hold(new, in_place_of=old)
        except ToolError as error:
            outcome = Outcome(str(error), failed=True)
        else:
            edited = existing.start._replace(text=_replaced(text, places, old, new))
            self.disk.replace(path, file_path, edited.as_bytes())
            more = f" and in {count(len(places) - 1, 'more place')}" if places[1:] else ""
            outcome = Outcome(f"edited {file_path} at line {_line_of(plain, places[0])}{more}")
        return with_legacy_remark(outcome, self.disk.name_of(path), existing.start.is_legacy)


def _all_places(text: str, old: str) -> list[int]:
    return [match.start() for match in re.finditer(re.escape(old), text)]


def _replaced(text: str, places: list[int], old: str, new: str) -> str:
    """The places count in the text with LF line ends. Each new piece takes the ends around it."""
    crlf = [match.start() - index for index, match in enumerate(re.finditer("\r\n", text))]
    ends = list(LINE_END.finditer(text))
    pieces: list[str] = []
    done = 0
    for at in places:
        start, end = (each + bisect_left(crlf, each) for each in (at, at + len(old)))
        following = bisect_left(ends, start, key=re.Match.start)
        nearest = ends[following % len(ends)][0] if ends else "\n"
        pieces += text[done:start], with_line_ends_of(text[start:end], new, nearest)
        done = end
    return "".join([*pieces, text[done:]])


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
        advice = "Add the text around the right one, or pass replace_all."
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
    hidden = _invisible_difference(lines[best : best + len(wanted)], wanted, best + 1)
    return f"Spaces and case count. {hidden}The nearest text starts on line {best + 1}:\n{shown}"


def _invisible_difference(lines: list[str], wanted: list[str], first: int) -> str:
    """Spell out the first line that looks the same in the file and in `old`, and is not."""
    for number, (own, given) in enumerate(zip(lines, wanted, strict=False), first):
        # `old` may start in the middle of a line, and end in the middle of one.
        start = "" if number == first else "\n"
        end = "" if number == first + len(wanted) - 1 else "\n"
        fits = f"{start}{given}{end}" in f"\n{own}\n"
        if not fits and _as_seen(given) in _as_seen(own):
            both = (json.dumps(each[:_COMPARED]) for each in (own, given))
            return "Line {} differs invisibly: the file has {}, and `old` has {}. ".format(
                number, *both
            )
    return ""


def _as_seen(line: str) -> str:
    """Drop spaces and characters of no width, and take look-alike signs for the plain ones."""
    plain = unicodedata.normalize("NFKC", line).translate(_LOOK_ALIKES)
    return "".join(c for c in plain if not c.isspace() and unicodedata.category(c) != "Cf")


def _line_of(text: str, at: int) -> int:
    return text.count("\n", 0, at) + 1

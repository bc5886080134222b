"""These functions search files for a text, and replace it, as it is spelled."""

import re
from typing import TYPE_CHECKING, Any

from mentals.planner.library.files import (
    plan_edits,
    plan_flush,
    plan_is_hidden,
    plan_note_path,
    plan_text_if_there,
    plan_to_replace,
    plan_written,
)
from mentals.planner.library.texts import plan_text

if TYPE_CHECKING:  # a flow is given these
    edit_file: Any
    read_file: Any
    search_files: Any

plan_replaced_everywhere: list[str] = []  # the prose quotes these texts, and names no one place


def _plan_pattern(text: str, ignores_case: bool) -> str:
    escaped = ["\\" + it if it in "\\.^$*+?()[]{}|" else it for it in text]
    return "(?i)" * ignores_case + "".join(escaped)


def plan_search_files(text: Any, folder: Any, ignores_case: bool) -> list[dict[str, Any]]:
    """Return each file that has the text, with the lines that have it."""
    plan_flush()
    pattern, folder = _plan_pattern(plan_text(text), ignores_case), plan_text(folder)
    texts: dict[str, str] = {}
    for match in search_files(pattern, folder).splitlines():
        # A path may itself look like the start of a match, as 10:30:00.log does.
        paths = [match[: it.start()] for it in re.finditer(r":(?=[0-9]+:)", match)]
        if not paths:
            raise ValueError(f"the search has too many results: {match[:80]}")
        if not any(path in texts for path in paths) and not plan_is_hidden(paths[0], folder):
            texts.update([_plan_first_file(paths)])
    files = []
    for path, whole in texts.items():
        lines = [line for line in whole.splitlines() if re.search(pattern, line)]
        files.append({"path": path, "file_name": path.rpartition("/")[2], "lines": lines})
        plan_note_path(path)
    return files


def _plan_first_file(paths: list[str]) -> tuple[str, str]:
    """Return the first of the paths that is a file, with its text."""
    for path in paths[:-1]:
        text = plan_text_if_there(path)
        if text is not None:
            return path, text
    return paths[-1], read_file(paths[-1])


def plan_edit_file(path: str, old: Any, new: Any, ignores_case: bool) -> None:
    """A script may make one edit again for each line that has the old text."""
    plan_flush()
    old, new = plan_text(old), plan_text(new)
    made = plan_edits.get(path, set())
    if old == new or (old, new) in made:
        return
    text = read_file(path)
    places = _plan_places(path, text, old, ignores_case)
    starts, ends = [0, *[it + len(old) for it in places]], [*places, len(text)]
    edited = new.join([text[start : ends[n]] for n, start in enumerate(starts)])
    if edited != text and edited == text.replace(old, new):
        edit_file(path, old, new, True)
    elif edited != text:
        edit_file(path, text, edited, False)
    # This edit may have brought back the old text of an earlier one.
    plan_edits[path] = {it for it in made if it[0] not in new} | {(old, new)}
    plan_written.pop(path, None)
    if path in plan_to_replace:
        plan_to_replace.remove(path)


def _plan_places(path: str, text: str, old: str, ignores_case: bool) -> list[int]:
    """A text that the prose does not quote must be in one place, and be no part of a number."""
    places = [it.start() for it in re.finditer(_plan_pattern(old, ignores_case), text)]
    if old in plan_replaced_everywhere:
        return places
    places = [it for it in places if not _plan_cuts_a_number(text, it, it + len(old))]
    lines = [it for it in places if _plan_is_a_line(text, it, it + len(old))]
    if len(lines or places) != 1 or not old:
        raise LookupError(f"{path} has the text to replace in {len(lines or places)} places")
    return lines or places


def _plan_cuts_a_number(text: str, start: int, end: int) -> bool:
    before, piece, after = text[max(start - 2, 0) : start], text[start:end], text[end : end + 2]
    starts_inside = piece[:1].isdigit() and before.removesuffix(".")[-1:].isdigit()
    ends_inside = piece[-1:].isdigit() and after.removeprefix(".")[:1].isdigit()
    return starts_inside or ends_inside


def _plan_is_a_line(text: str, start: int, end: int) -> bool:
    return (start == 0 or text[start - 1] == "\n") and text[end : end + 1] in ("", "\n", "\r")

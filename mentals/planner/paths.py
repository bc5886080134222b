"""This module finds in prose the paths of the files and folders that it may read."""

import re
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from mentals.lang.demands import WRITING, Sentence, commands_in
from mentals.lang.sentences import AN_EXAMPLE, FILE, PLACEHOLDER

LEAVING_ALONE = re.compile(
    r"(?i)(\bnot|\bnever|n['’]t) (use|read|open|look|touch|run|edit|modify|change)\b"
    r"|\bleave\b.* (alone|untouched|as it is)|\b(stays?|remains?) (as it is|unchanged|untouched)"
)
SPEAKS_OF_AN_INPUT = re.compile(
    r"(?i)\b(input|as (an|the|its) argument|you( are|'re| will be|'ll be) given"
    r"|(I|we)( will|'ll)? (give|pass) you)\b"
)
LEAVING_OUT = re.compile(
    r"(?i)\b(except|skip|ignor|exclud|leav\w+ out|apart from|other than|but not)\w*"
)
_EXCEPTION = re.compile(rf"{LEAVING_OUT.pattern}( for| in| is)? \W?$")
_FORBIDDEN = re.compile(r"(?i)(\bnot|\bnever|n['’]t) (use|read|open|look)\b[^,;:]*$")
_PATH = r"[`\"']?(?:\./)?(\w[\w./-]{0,80}?)/?[`\"']?"
_END = r"(?=[\s,;:)]|\.?$|\. )"
# Each finds a name that may be a path without a suffix. Those that do not exist are passed over.
_OTHER_PATHS = [
    re.compile(rf"(?i)\b(?:folder|directory|file)(?: called| named)? {_PATH}{_END}"),
    re.compile(
        rf"(?i)\b(?:in|under|inside|from|files? of|list_files`? (?:on|with)) (?:the )?{_PATH}{_END}"
    ),
    re.compile(rf"(?i)(?<![\w/.-]){_PATH}(?= folder| directory| file\b)"),
    re.compile(rf"(?<![\w/.-])(?:\./)?(\w[\w./-]{{0,80}})/[`\"']?{_END}"),
    re.compile(r"[`\"']([\w/-]+(?: [\w-]+){1,3}\.[a-z]{2,4})[`\"']"),  # a name with spaces
    re.compile(rf"(?<![\w./\"<{{-])(\.[a-z][\w.-]*\w|[A-Z]{{4,}}|[A-Z][a-z]+file)`?{_END}"),
]
_DESTINATION = re.compile(r"(?i)\b(into|to) (the )?(folder|directory) \W?$|\binto (the )?\W?$")
# With these words, a file that is added to must be read first.
_ALREADY = re.compile(
    r"(?i)\b(unless|not yet|duplicates?|whole|altogether|update)\b"
    r"|(\b(if|not|only|skip)|n['’]t)\b.*\balready\b"
)


class Mention(NamedTuple):
    """This is a path as one sentence names it."""

    path: str
    is_unchanged: bool  # no earlier step can have written it
    is_needed: bool  # a script that never uses it has left something out


def paths_read(sentences: Sequence[Sentence], helpers_have_effects: bool) -> list[Mention]:
    """Return the first mention of each path that may be read."""
    first: dict[str, Mention] = {}
    for mention in _mentions(sentences, helpers_have_effects):
        first.setdefault(mention.path, mention)
    patterns = {path.rpartition("/")[0] for path in first if "*" in path}
    return [each for each in first.values() if each.path not in patterns]


def stands_for_many(path: str) -> bool:
    """Tell whether a path is like notes/NAME.txt."""
    return "/" in path and bool(PLACEHOLDER.fullmatch(PurePosixPath(path).stem))


def _mentions(sentences: Sequence[Sentence], helpers_have_effects: bool) -> Iterator[Mention]:
    written: set[str] = set()
    all_targets = {each.target for it in sentences for each in it.demands_to(*WRITING)}
    may_have_changed = False
    for sentence in sentences:
        text = sentence.text
        for command in commands_in(text):
            text = text.replace(command, "")
        targets = {each.target for each in sentence.demands_to(*WRITING)}
        looks_first = sentence.demands_to("append", "save") if _ALREADY.search(text) else []
        looked_at = {each.target for each in looks_first}
        for path in _paths_in(text):
            is_read = path not in targets - looked_at or text.count(path) > 1
            before = text.split(path)[0]
            is_an_output = stands_for_many(path) and path in all_targets
            if is_read and not is_an_output and not _FORBIDDEN.search(before):
                is_an_aside = LEAVING_ALONE.search(text) or AN_EXAMPLE.search(before)
                is_an_aside = is_an_aside or _DESTINATION.search(before)
                is_an_aside = is_an_aside or _EXCEPTION.search(before)
                is_optional = path in all_targets - looked_at or is_an_aside
                yield Mention(path, not may_have_changed and path not in written, not is_optional)
        written |= targets
        may_have_changed |= bool(sentence.demands_to("run"))
        may_have_changed |= helpers_have_effects and bool(sentence.demands_to("call"))


def _paths_in(text: str) -> list[str]:
    files = FILE.findall(text)
    others = (path for pattern in _OTHER_PATHS for path in pattern.findall(text))
    return list(dict.fromkeys([*files, *(path for path in others if f"./{path}" not in files)]))

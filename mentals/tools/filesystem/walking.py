"""This module lists the files under a folder that git would not ignore."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from wcmatch import glob

from mentals.base.documents import read_document
from mentals.base.errors import UsageError
from mentals.tools.filesystem.disk import Disk

_TRAILING_SPACE = re.compile(r"(?<![\\ ]) +$")


class _Rule(NamedTuple):
    folder: str
    pattern: glob.WcMatcher[str]
    ignores: bool
    only_folders: bool


_Rules = tuple[_Rule, ...]  # the strongest first


def walk(
    start: Path, disk: Disk, on_unreadable: Callable[[str], None] = lambda folder: None
) -> Iterator[str]:
    """Yield absolute paths in order. Links to folders are not followed.

    `start` is searched even if it is ignored.
    """
    pending = [(str(start), _inherited_rules(start, disk.folder))]
    while pending:
        folder, rules = pending.pop()
        try:
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        except OSError:
            on_unreadable(disk.name_of(folder))
            continue
        names = {entry.name for entry in entries}
        inner = []
        if ".git" in names:  # another repository has its own rules
            rules = _read_rules(folder, ".git/info/exclude")
        if ".gitignore" in names:
            rules = _read_rules(folder, ".gitignore") + rules
        for entry in entries:
            is_folder = entry.is_dir(follow_symlinks=False)
            is_seen = entry.name != ".git" and disk.shows(entry.path)
            if is_seen and not _is_ignored(entry.path, is_folder, rules):
                if is_folder:
                    inner.append((entry.path, rules))
                elif os.path.isfile(entry):
                    yield entry.path
        pending += reversed(inner)


def _inherited_rules(start: Path, working: Path) -> _Rules:
    """Read the rules of the folders above, up to the repository's top or the working folder."""
    top = next((each for each in start.parents if os.path.exists(each / ".git")), working)
    above = [str(each) for each in start.parents if each.is_relative_to(top)]
    rules = tuple(rule for folder in above for rule in _read_rules(folder, ".gitignore"))
    return rules + _read_rules(str(top), ".git/info/exclude") if above else ()


def _read_rules(folder: str, name: str) -> _Rules:
    with suppress(UsageError):
        if os.path.isfile(path := Path(folder, name)) and not path.is_symlink():  # as for git
            lines = (_TRAILING_SPACE.sub("", n) for n in read_document(path, 1).text.split("\n"))
            rules = [_rule(folder, line) for line in lines if line.strip("!/ ") and line[0] != "#"]
            return tuple(reversed(rules))
    return ()


def _rule(folder: str, line: str) -> _Rule:
    """Compile a line of .gitignore. A pattern with no `/` before its end holds at any depth."""
    text = line.removeprefix("!").removesuffix("/")
    text = text.removeprefix("/") if "/" in text else f"**/{text}"
    if text.endswith("**"):
        text += "/*"  # matches all inside a folder, and not the folder
    pattern = glob.compile(text, flags=glob.GLOBSTAR | glob.DOTGLOB)
    return _Rule(os.path.join(folder, ""), pattern, not line.startswith("!"), line.endswith("/"))


def _is_ignored(path: str, is_folder: bool, rules: _Rules) -> bool:
    for rule in rules:
        if (is_folder or not rule.only_folders) and rule.pattern.match(path[len(rule.folder) :]):
            return rule.ignores
    return False

"""This module finds the `config.toml` files whose rules hold for an agent, from any folder."""

import os
import stat
from pathlib import Path

CONFIG_NAME = "config.toml"


def rule_files(agent: Path | None, folder: Path) -> list[Path]:
    """Return the files above the agent, and those above the working folder in its repository.

    A link to an agent lies in two places, and the rules of both hold. Without an agent, the
    working folder stands in for it.
    """
    working = _up_from(folder)
    places = [os.path.realpath(agent), os.path.abspath(agent)] if agent else []
    homes = [Path(os.path.realpath(os.path.dirname(place))) for place in places]
    folders = [each for home in homes for each in _up_from(home)]
    top = working[-1] if working and _is_top(working[-1]) else Path(os.path.realpath(folder))
    if agent is None or any(home.is_relative_to(top) for home in homes):
        folders += working
    files = (each / CONFIG_NAME for each in dict.fromkeys(folders))
    return [file for file in files if os.path.isfile(file)]


def _up_from(start: Path) -> list[Path]:
    """Return a folder and its parents, up to the top of its repository.

    A copy of a repository may have no `.git`. Then all parents count, but for one such as /tmp,
    where anybody could put a file.
    """
    start = Path(os.path.realpath(start))
    folders = [start, *start.parents]
    for index, folder in enumerate(folders):
        if _is_top(folder):
            return folders[: index + 1]
    return [folder for folder in folders if not _is_shared(folder)]


def _is_top(folder: Path) -> bool:
    """A sandboxed run keeps an empty `.git` in its working folder, which marks no repository."""
    return os.path.isfile(folder / ".git") or os.path.exists(folder / ".git/HEAD")


def _is_shared(folder: Path) -> bool:
    try:
        return bool(folder.stat().st_mode & stat.S_ISVTX)
    except OSError:
        return True

"""This module says where mentals keeps things. The XDG layout holds on macOS too."""

import os
from pathlib import Path

from platformdirs.unix import Unix

from mentals.base.errors import StoreError

_XDG = Unix("mentals")


def user_config_file() -> Path:
    return _XDG.user_config_path / "config.toml"


def cache_folder() -> Path:
    """Return the folder of models and Python packages, which is safe to delete."""
    return _XDG.user_cache_path


def prompts_folder() -> Path:
    """Return the folder of a local model's prompt cache, which is as private as a journal."""
    return cache_folder() / "prompts"


def commit_folder(commit: str) -> Path:
    """Return the folder with the files of a commit that agents import from."""
    return cache_folder() / "git" / commit


def state_folder() -> Path:
    """Return MENTALS_HOME or its default, without creating it."""
    return Path(os.path.expanduser(os.environ.get("MENTALS_HOME") or _XDG.user_state_path))


def ensure_state_folder(*inside: str) -> Path:
    """Return a folder under MENTALS_HOME. If it is missing, it is made for this user alone."""
    home = state_folder()
    try:
        for folder in (home, home.joinpath(*inside)):
            folder.mkdir(0o700, parents=True, exist_ok=True)
    except OSError as error:
        hint = "set MENTALS_HOME to a folder that you can write to"
        raise StoreError(f"cannot make the folder {folder}: {error.strerror}", hint) from None
    return folder.absolute()

"""Where mentals keeps things. The XDG layout holds on macOS too."""

from pathlib import Path

from platformdirs.unix import Unix

_XDG = Unix("mentals")


def user_config_file() -> Path:
    return _XDG.user_config_path / "config.toml"


def cache_folder() -> Path:
    """Models and Python packages: large, and safe to delete."""
    return _XDG.user_cache_path

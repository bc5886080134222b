"""Scripts are kept beside the engine's prompts, and so are as private and are deleted with them."""

import hashlib
import uuid
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from mentals.base.folders import prompts_folder


class CachedScripts(msgspec.Struct):
    """This is the outcome of planning: two scripts that agree, or none."""

    scripts: list[str]
    most_calls: int  # in a dry run
    columns: list[list[str]]  # for each source, the names that the scripts use for its fields


class ScriptCache:
    """Keeps scripts for one run, and with `is_lasting` also on disk. A miss only costs time."""

    def __init__(self, is_lasting: bool) -> None:
        self._is_lasting = is_lasting
        self._scripts: dict[Path, CachedScripts] = {}

    def get(self, key: Sequence[object]) -> CachedScripts | None:
        file = _file_for(key)
        if self._is_lasting and file not in self._scripts:
            with suppress(OSError, ValueError):
                self._scripts[file] = msgspec.json.decode(file.read_bytes(), type=CachedScripts)
                file.touch()  # the oldest files are evicted
        return self._scripts.get(file)

    def put(self, key: Sequence[object], scripts: CachedScripts) -> None:
        file = _file_for(key)
        self._scripts[file] = scripts
        if self._is_lasting:
            draft = file.with_name(f"{uuid.uuid4().hex}.draft")
            with suppress(OSError, ValueError):
                file.parent.mkdir(0o700, parents=True, exist_ok=True)
                draft.write_bytes(msgspec.json.encode(scripts))
                draft.replace(file)


def _file_for(key: Sequence[object]) -> Path:
    return prompts_folder() / f"{hashlib.sha256(ascii(key).encode()).hexdigest()[:32]}.plan"

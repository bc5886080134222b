"""Keep on disk what the engine has read of each instruction, so that it is read only once.

The engine holds one context at a time, and itself finds how much of a restored one still fits a
request. So a stale, damaged or missing file costs time, and never changes a reply.
"""

import hashlib
import time
import uuid
import zlib
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from mentals.base.folders import prompts_folder
from mentals.base.storage import storage_errors

MOST_BYTES = 2 * 10**9
MOST_DAYS = 7
_SECONDS = 30


def clear_prompt_cache() -> None:
    """Delete all that is kept, and tell running engines not to save what they have read so far."""
    folder = prompts_folder()
    if folder.is_dir():
        with storage_errors(folder):
            _cleared_mark(folder).write_text(uuid.uuid4().hex)
            for file in folder.iterdir():
                file.unlink(missing_ok=True)


def _cleared_mark(folder: Path) -> Path:
    return folder.with_name("prompts-cleared")


def _last_clearing(folder: Path) -> str:
    with suppress(OSError):
        return _cleared_mark(folder).read_text()
    return ""


def _checksum(path: Path) -> str:
    """Return the file's checksum, in the form of a suffix for its name."""
    checksum = 0
    with path.open("rb") as file:
        while data := file.read(2**20):
            checksum = zlib.crc32(data, checksum)
    return f".{checksum:08x}"


class PromptCache:
    """Saves and restores the engine's context as it turns from one instruction to another."""

    def __init__(self, folder: Path, weights: Path, address: str, key: str) -> None:
        self._folder, self._address, self._key = folder, address, key
        file = weights.stat()
        self._engine = f"{version('xllamacpp')} {weights} {file.st_size} {file.st_mtime_ns}"
        self._loaded = ""  # the file name of the context that the engine has
        self._clearing = ""  # the last one before the engine's latest request

    async def switch_to(self, subject: str) -> None:
        name = hashlib.sha256(ascii((self._engine, subject)).encode()).hexdigest()[:32]
        if name != self._loaded:
            await self.save()
            for file in self._folder.glob(f"{name}.*"):
                with suppress(OSError):  # another run has replaced it
                    if file.suffix == _checksum(file):  # the engine dies of a damaged one
                        await self._slot_action("restore", file.name)
            self._loaded = name
        self._clearing = _last_clearing(self._folder)

    async def save(self) -> None:
        """Save the engine's context. The file is named only when whole, as others may read it."""
        name = self._loaded
        self._loaded = ""
        if not name or self._clearing != _last_clearing(self._folder):
            return
        draft = self._folder / f"{uuid.uuid4().hex}.draft"
        with suppress(OSError):
            try:
                if await self._slot_action("save", draft.name):
                    for older in self._folder.glob(f"{name}.*"):
                        older.unlink(missing_ok=True)
                    draft.replace(self._folder / (name + _checksum(draft)))
            finally:
                draft.unlink(missing_ok=True)
            self._prune()

    def _prune(self) -> None:
        files = [(each.stat(), each) for each in self._folder.iterdir()]
        oldest = time.time() - MOST_DAYS * 86_400
        total = 0
        for status, file in sorted(files, key=lambda pair: -pair[0].st_mtime):
            total += status.st_size
            if total > MOST_BYTES or status.st_mtime < oldest:
                file.unlink()

    async def _slot_action(self, action: str, name: str) -> bool:
        import httpx2

        url = f"{self._address}/slots/0?action={action}"
        headers = {"Authorization": f"Bearer {self._key}"}
        with suppress(httpx2.HTTPError):
            async with httpx2.AsyncClient(verify=False, trust_env=False, timeout=_SECONDS) as plain:
                reply = await plain.post(url, json={"filename": name}, headers=headers)
                return reply.is_success
        return False

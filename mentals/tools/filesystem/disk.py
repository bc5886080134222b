"""The file tools reach every file through a `Disk`, which a sandbox can replace."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BufferedReader
from pathlib import Path

from mentals.base.documents import stored_path
from mentals.base.folders import prompts_folder, state_folder
from mentals.tools.calling import ToolError
from mentals.tools.filesystem import writing


class Disk:
    """Finds, reads and changes files from the working folder, and hides mentals' own."""

    def __init__(self, folder: Path) -> None:
        self.folder = Path(os.path.realpath(folder))
        private = map(os.path.realpath, [state_folder(), prompts_folder()])
        self._private = [os.path.join(each, "") for each in private]
        self._prefix = os.path.join(self.folder, "")

    def find(self, name: str, to_write: bool = False) -> Path:
        """Return where a name leads after links. Raises ToolError if that is out of reach."""
        path = Path(os.path.realpath(self.folder / os.path.expanduser(name)))
        if not self.shows(str(path)):
            raise ToolError(f"{name} is among mentals' own files, which no file tool may reach")
        return path

    def shows(self, path: str) -> bool:
        """Tell whether a tool may name or open a path, which has no link among its folders.

        What mentals stores is hidden, since it holds the text of other runs. The exception is a
        working folder inside it, as a served task has.
        """
        path = os.path.join(path, "")
        for private in self._private:
            is_own = self._prefix.startswith(private) and path.startswith(self._prefix)
            if path.startswith(private) and not is_own:
                return False
        return True

    def name_of(self, path: str | Path) -> str:
        """Name a path that was found, from the working folder if it lies inside."""
        return stored_path(str(path).removeprefix(self._prefix))

    def file(self, name: str, to_write: bool = False) -> Path:
        """Find a regular file, which need not exist yet. Raises ToolError for anything else."""
        path = self.find(name, to_write)
        with suppress(FileNotFoundError):
            mode = path.stat().st_mode
            if not stat.S_ISREG(mode):
                kind = "a folder" if stat.S_ISDIR(mode) else "a device, pipe or socket"
                raise ToolError(f"{name or '.'} is {kind}, not a regular file")
        if name.endswith("/"):
            raise ToolError(f"{name} names a folder, not a file")
        return path

    def open(self, path: Path) -> BufferedReader:
        """Open a file that was found, for reading."""
        with self._safe_path(path, make_folders=False) as safe_path:
            return open(safe_path, "rb", opener=writing.open_regular)

    def append(self, path: Path, data: bytes) -> None:
        """Add all of the data to a file, or none of it."""
        with self._safe_path(path, make_folders=False) as safe_path:
            writing.append(safe_path, data)

    def replace(self, path: Path, name: str, data: bytes) -> None:
        """Create a file, or change its content and nothing else about it."""
        if path.exists() and not os.access(path, os.W_OK):  # a rename would not ask
            raise ToolError(f"{name} is read-only")
        with self._safe_path(path, make_folders=True) as safe_path:
            writing.replace(safe_path, data)

    @contextmanager
    def _safe_path(self, path: Path, make_folders: bool) -> Iterator[Path]:
        """Yield a path by which the file can be opened safely."""
        if make_folders:
            path.parent.mkdir(parents=True, exist_ok=True)
        yield path

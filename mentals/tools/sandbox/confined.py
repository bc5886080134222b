"""In a sandbox, the file tools see the disk just as a command does."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from mentals.tools.calling import ToolError
from mentals.tools.filesystem.disk import Disk
from mentals.tools.sandbox.plan import MOST_LINKS, TMP, AccessPlan

_OF_THIS_PROCESS = ("proc", "dev")  # a command has its own


class ConfinedDisk(Disk):
    """A disk that keeps to an access plan."""

    def __init__(self, plan: AccessPlan) -> None:
        super().__init__(plan.folder)
        self._plan = plan

    def find(self, name: str, to_write: bool = False) -> Path:
        path = self._follow_links(self.folder / os.path.expanduser(name))
        if not self.shows(str(path)):
            raise ToolError(f"the sandbox hides {name}")
        in_git = self.folder / ".git" not in path.parents and ".git" in path.parts
        if to_write and (self._plan.access(path) != "write" or in_git):
            raise ToolError(f"the sandbox does not let {name} be written")
        return path

    def shows(self, path: str) -> bool:
        top = path.split("/")[1]
        is_hidden = top in _OF_THIS_PROCESS or self._plan.access(Path(path)) == "hidden"
        return not is_hidden and super().shows(path)

    def _follow_links(self, path: Path) -> Path:
        pending = list(reversed(path.parts))
        here = Path("/")
        links = 0
        while pending:
            part = pending.pop()
            here = here.parent if part == ".." else here / part
            if os.path.islink(real := self._real_path(here)):
                if (links := links + 1) > MOST_LINKS:
                    raise ToolError("too many levels of symbolic links")
                pending += reversed(Path(os.readlink(real)).parts)
                here = here.parent
        return self._real_path(here)

    def _real_path(self, path: Path) -> Path:
        """Return where a path of the sandbox is on the real disk."""
        is_private = self._plan.nearest_entry(path) == TMP and self._plan.access(TMP) == "hidden"
        return self._plan.temporary / path.relative_to(TMP) if is_private else path

    @contextmanager
    def _safe_path(self, path: Path, make_folders: bool) -> Iterator[Path]:
        """Reach the file through its open folder, since a command may swap a link in."""
        folder = os.open("/", os.O_PATH)
        try:
            for part in path.parent.parts[1:]:
                if make_folders:
                    with suppress(OSError):
                        os.mkdir(part, dir_fd=folder)
                inner = os.open(part, os.O_PATH | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=folder)
                os.close(folder)
                folder = inner
            yield Path(f"/proc/self/fd/{folder}", path.name)
        finally:
            os.close(folder)

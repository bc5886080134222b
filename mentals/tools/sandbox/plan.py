"""An access plan says which paths a sandboxed run may read and write."""

import os
import pwd
import site
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal

from mentals.base.errors import UsageError
from mentals.base.folders import cache_folder, prompts_folder, state_folder, user_config_file
from mentals.config.load import Config
from mentals.config.sources import strongest
from mentals.lang.program import Program
from mentals.lang.sources import LOCK_NAME
from mentals.tools.runtime.packages import find_interpreter

Access = Literal["hidden", "read", "write"]
TMP = Path("/tmp")
MOST_LINKS = 40
_SHARED = ("/home", "/root", "/run", "/var/run", "/var/tmp", "/mnt", "/media")  # sockets, too


class AccessPlan:
    """Maps paths to their access. The nearest entry at or above a path decides."""

    def __init__(
        self, program: Program, config: Config, folder: Path, scratch: Path, journal: Path | None
    ) -> None:
        """Work out the entries, of which later ones win. Raises UsageError if they cannot hold."""
        self.folder = _real(folder)
        self.scratch = _real(scratch)
        self.temporary = self.scratch / "tmp"
        homes = set(map(_real, _homes()))
        shared = {_real(p) for p in (str(TMP), tempfile.gettempdir(), *_SHARED) if os.path.isdir(p)}
        if self.folder in (Path("/"), _real(state_folder()), *homes, *shared):
            message = f"the sandbox would let the agent change all of {self.folder}"
            raise UsageError(message, "run it in a folder of its own")
        self.entries: dict[Path, Access] = {Path("/"): "read"}
        self._add("hidden", homes | shared)
        self._add("write", [self.folder, *_existing(config.sandbox.allow_write)])
        readable = map(_real, _existing(config.sandbox.allow_read))
        self._add("read", [each for each in readable if self.access(each) == "hidden"])
        written = {path for path, access in self.entries.items() if access == "write"}
        python = map(_real, filter(os.path.exists, _python_folders(config)))
        self._add("read", (each for each in python if each not in homes | written))
        own = [_real(each) for each in program.files()]
        if not program.is_local:  # a path that is only claimed may be guarded, and never shown
            own = [each for each in own if self.access(each) == "write"]
        self._add("read", filter(os.path.isfile, [Path("/etc/resolv.conf"), *own]))
        # Even where there is none yet, since a later run would take it for the compiled agent,
        # or for what the agent imports.
        self.reserved_files = list(map(_real, [*program.flows_files(), *program.lock_files()]))
        self._add("read", [each for each in self.reserved_files if self.access(each) == "write"])
        locks = (
            each / LOCK_NAME for each in (self.folder, *self.folder.parents)
        )  # of other agents
        self._add(
            "read", [e for e in locks if os.path.isfile(e) and self.access(_real(e)) == "write"]
        )
        rule_files = (_real(each.file) for each in config.rule_sources if each.file)
        self._add("read", [each for each in rule_files if self.access(each) == "write"])
        self._guard_git_and_settings(config, journal, written)
        self._add("read", [self.scratch])
        self._add("write", [self.temporary])
        self._pin_parents()

    def _guard_git_and_settings(
        self, config: Config, journal: Path | None, written: set[Path]
    ) -> None:
        """Make git's folders read-only, and hide the configuration and what mentals stores."""
        top = next((p for p in self.folder.parents if os.path.exists(p / ".git")), self.folder)
        git = [self.folder / ".git", *_git_folders(self.folder / ".git")]
        if self.access(top) == "write":
            git.append(top / ".git")
        private = [state_folder(), user_config_file().parent, user_config_file(), config.file]
        if os.path.exists(prompts_folder()):
            private.append(prompts_folder())
        private += [journal, *(each / "config.toml" for each in (self.folder, top, Path.cwd()))]
        named = (each.values.get("mcp_config") for each in config.sources if each.trusted)
        private += [*map(Path, filter(None, named)), config.event_file]
        for path in filter(None, [*git, *private]):
            self._refuse_links(path.absolute())
        self._add("read", set(map(_real, git)) - written)
        self._hide_completely(each for each in private if each and not each.is_char_device())

    def nearest_entry(self, path: Path) -> Path:
        return next(each for each in (path, *path.parents) if each in self.entries)

    def access(self, path: Path) -> Access:
        return self.entries[self.nearest_entry(path)]

    def _add(self, access: Access, paths: Iterable[str | Path]) -> None:
        self.entries |= dict.fromkeys(map(_real, paths), access)

    def _refuse_links(self, path: Path, depth: int = 0) -> None:
        """Refuse a link that the agent could replace, since no mount can hold a link."""
        for link in (each for each in (path, *path.parents) if os.path.islink(each)):
            if self.access(_real(link.parent)) == "write" or depth > MOST_LINKS:
                hint = "name what it leads to, or put a copy there"
                raise UsageError(f"the sandbox cannot guard {link}, a link", hint)
            self._refuse_links(link.parent / os.readlink(link), depth + 1)

    def _hide_completely(self, paths: Iterable[Path]) -> None:
        """Hide the paths, and drop any allowance that reaches into them."""
        for path in map(_real, paths):
            for inner in [each for each in self.entries if each.is_relative_to(path)]:
                if not inner.is_relative_to(self.folder) or path.is_relative_to(self.folder):
                    del self.entries[inner]
            around = self.access(path)
            if around == "write" or (around == "read" and os.path.exists(path)):
                self.entries[path] = "hidden"

    def _pin_parents(self) -> None:
        """Mount the folders above each entry, so that no rename can move what is guarded."""
        for path in list(self.entries):
            for parent in (each for each in path.parents if each not in self.entries):
                if self.access(parent) == "write":
                    self.entries[parent] = "write"
                elif parent.parent == TMP and self.entries[TMP] == "hidden":
                    self.entries[parent] = "hidden"  # it will lie in the private /tmp


def _git_folders(pointer: Path) -> Iterator[Path]:
    """Yield the folders of a worktree or a submodule, which its `.git` file names."""
    with suppress(OSError, ValueError):
        if pointer.is_file():
            own = pointer.parent / pointer.read_text().removeprefix("gitdir:").strip()
            if (own / "HEAD").is_file():
                yield own
                if ((common := own / (own / "commondir").read_text().strip()) / "HEAD").is_file():
                    yield common


def _homes() -> Iterator[str]:
    with suppress(KeyError):
        yield from filter(os.path.isdir, [os.path.expanduser("~")])
        yield from filter(os.path.isdir, [pwd.getpwuid(os.getuid()).pw_dir])


def _python_folders(config: Config) -> Iterator[str | Path]:
    """Yield Python's folders, which stay read-only since mentals runs on them."""
    yield from (sys.prefix, sys.base_prefix, Path(__file__).parents[2], cache_folder() / "python")
    yield from [site.getusersitepackages()] if site.ENABLE_USER_SITE else ()
    source = strongest(config.sources, "interpreter")
    with suppress(UsageError):
        if source and source.trusted:
            other = Path(find_interpreter(config.python.interpreter))
            yield from (other.parent.parent, _real(other).parent.parent)


def _existing(paths: Iterable[str]) -> Iterator[str]:
    for path in paths:
        if not os.path.exists(path):
            message = f"the sandbox cannot allow {path}, which does not exist"
            raise UsageError(message, "make it first")
        yield path


def _real(path: str | Path) -> Path:
    return Path(os.path.realpath(path))

"""Each test gets a working folder and a memory of its own, which are gone when it ends."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

from mentals.base.errors import UsageError
from mentals.config.load import Config
from mentals.testing.cases import Copy
from mentals.testing.discovery import Test


class FixtureError(UsageError):
    """A file that a test asks for cannot be made."""


@contextmanager
def scratch_folder(test: Test, config: Config) -> Iterator[tuple[Path, Config]]:
    """Yield the test's working folder, and a configuration that leads to its memory."""
    with tempfile.TemporaryDirectory(prefix="mentals-test-", ignore_cleanup_errors=True) as name:
        folder, home = (Path(name, each).resolve() for each in ("work", "home"))
        home.mkdir()
        config = replace(config, scratch_home=home)
        _write_files(test, folder)
        if test.case.memories:
            _remember(test.case.memories, config)
        yield folder, config


def _write_files(test: Test, folder: Path) -> None:
    folder.mkdir()
    for name, content in test.case.files.items():
        path = folder / name
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            if not isinstance(content, Copy):
                path.write_bytes(content.encode())
            elif (source := test.file.parent / content.source).is_dir():
                shutil.copytree(source, path, dirs_exist_ok=True)
            else:
                shutil.copy(source, path)
        except OSError as error:
            cause = error.strerror or error
            raise FixtureError(f"cannot make `{name}` for {test}: {cause}") from None


def _remember(memories: dict[str, list[str]], config: Config) -> None:
    from mentals.memory.editing import remember
    from mentals.memory.items import Item
    from mentals.memory.store import Store

    with closing(Store(config, lambda event: None)) as store:
        for collection, texts in memories.items():
            for text in texts:
                remember(store, collection, Item(text))

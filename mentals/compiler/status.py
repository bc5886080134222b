"""This module compares an agent with its NAME.flows.py, and stores a new text there."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from boltons.fileutils import atomic_save

from mentals.base.documents import read_document
from mentals.base.errors import StoreError
from mentals.base.storage import storage_errors
from mentals.compiler.file_text import HEADER, entries_in
from mentals.lang.compiled import digest_of, function_name
from mentals.lang.flows_file import Entry
from mentals.lang.instruction import Instruction
from mentals.lang.program import Program
from mentals.lang.sources import FLOWS_LINK, MAIN, flows_name
from mentals.run.loader import AGENT_MEGABYTES


class FlowsStatus(NamedTuple):
    """This says which entries of an agent's flows are current."""

    path: Path
    stored: str | None  # the file's text, if there is one
    instructions: list[Instruction]  # all that are written in prose
    current: dict[str, Entry]  # by name, like the next
    outdated: dict[str, Entry]

    @classmethod
    def of(cls, program: Program) -> "FlowsStatus":
        id = program.sources.links.get(MAIN, {}).get(FLOWS_LINK)
        stored = None if id is None else program.sources.texts[id]
        own = [it for it in program.instructions.values() if it.key.file == MAIN and it.prose]
        digests = {function_name(it): digest_of(it, program.instructions) for it in own}
        entries = entries_in(stored or HEADER)
        current = {name: it for name, it in entries.items() if digests.get(name) == it.digest}
        outdated = {name: it for name, it in entries.items() if name not in current}
        return cls(Path(flows_name(program.files()[0])), stored, own, current, outdated)

    def store(self, text: str) -> None:
        """Raises StoreError, also if the file has been changed since it was read."""
        path = Path(os.path.realpath(self.path))
        now = read_document(path, AGENT_MEGABYTES).text if path.is_file() else None
        if now != self.stored:
            raise StoreError(f"{self.path} was changed during the compilation, and stays as it is")
        with suppress(OSError):
            path.rmdir()  # a sandboxed run that was killed leaves an empty folder there
        with storage_errors(self.path), atomic_save(str(path), overwrite_part=True) as file:
            file.write(text.encode())

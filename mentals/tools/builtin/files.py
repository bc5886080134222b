"""These tools read, write and append to regular files."""

import os
from collections.abc import AsyncIterator, Mapping
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from mentals.base import attachments, office
from mentals.base.documents import INPUT_MEGABYTES, MEGABYTE, unix_line_ends
from mentals.base.text import count
from mentals.base.waiting import in_thread
from mentals.core.ports import Outcome
from mentals.core.turns import Excerpt
from mentals.tools.calling import ToolError, is_for_flow
from mentals.tools.family import Family
from mentals.tools.filesystem.diffs import diff
from mentals.tools.filesystem.line_ends import usual_line_end, with_line_ends_of
from mentals.tools.filesystem.paging import line_count, read_columns, read_lines
from mentals.tools.filesystem.remarks import refuse_new_remarks, with_legacy_remark
from mentals.tools.filesystem.textfiles import BinaryFileError, TextFile, TextReader, read_text_file

_LONGEST_CHARACTER = 4  # bytes


class Files(Family):
    """Reads text, documents and images, and writes text in the encoding that a file already has."""

    async def read_file(
        self,
        file_path: str,
        offset: int | None = None,
        limit: int | None = None,
        line_numbers: bool | None = None,
        column: int | None = None,
    ) -> Outcome:
        if min(offset or 0, limit or 0, column or 0) < 0:
            raise ToolError("`offset`, `limit` and `column` cannot be negative")
        path = self.disk.file(file_path)
        source = self.disk.name_of(path)
        room = self.output_limit

        async def read(pieces: AsyncIterator[str]) -> Outcome:
            if column and column > 1:
                return await read_columns(pieces, line=offset or 1, column=column, room=room)
            return await read_lines(
                pieces,
                source,
                first=offset or 1,
                limit=limit,
                room=room,
                splits_a_line=bool(column),
                is_numbered=bool(line_numbers),
            )

        with self.disk.open(path) as file:
            start = file.read(attachments.SNIFF_BYTES)
            kind, is_office = attachments.media_type(start), office.is_office(path, start)
            file.seek(0)
            if kind is None and not is_office:
                reader = TextReader(file, file_path)
                outcome = await read(reader.pieces())
                return with_legacy_remark(outcome, source, reader.is_legacy)
            data = file.read(INPUT_MEGABYTES * MEGABYTE + 1)
        try:
            if len(data) > INPUT_MEGABYTES * MEGABYTE:
                raise ValueError(f"it is larger than the limit of {INPUT_MEGABYTES} MB")
            if kind is None:
                sections = await in_thread(lambda: office.office_sections(path.suffix, data))
                return await read(_in_one_piece(unix_line_ends(office.as_one_text(sections))))
            if kind != attachments.PDF:
                image = attachments.image(file_path, data)
                return Outcome(f"[an image: {kind}, {count(len(data), 'byte')}]", images=(image,))
            pdf = await in_thread(lambda: attachments.pdf_text(data))
        except ValueError as error:
            raise ToolError(f"cannot read {file_path}: {error}") from None
        outcome = await read(_in_one_piece(unix_line_ends(pdf.text)))
        return replace(outcome, warnings=pdf.warnings(source))

    def preview_write_file(self, arguments: Mapping[str, str]) -> str:
        return diff(self.disk, arguments["file_path"], lambda old: arguments["content"])

    async def write_file(self, file_path: str, content: str) -> Outcome:
        path = self.disk.file(file_path, to_write=True)
        source = self.disk.name_of(path)
        existing = None
        if _has_content(path):
            if not is_for_flow() and self._is_partly_read(path):
                raise ToolError(
                    f"you have read only part of {file_path}, so overwriting it would lose the "
                    "rest. It is unchanged. Use edit_file, or first read all of it."
                )
            existing = self._as_text_file(path, file_path)
        refuse_new_remarks(content, existing.start.text if existing else "")
        data = _in_place_of(existing, content) if existing else content.encode()
        self.disk.replace(path, file_path, data)
        outcome = Outcome(
            f"wrote {count(len(content), 'character')} to {file_path}",
            excerpt=Excerpt(source, 0, line_count(unix_line_ends(content)), is_last=True),
        )
        return with_legacy_remark(outcome, source, bool(existing and existing.start.is_legacy))

    def preview_append_file(self, arguments: Mapping[str, str]) -> str:
        def append(old: str) -> str:
            kept = old.removesuffix("\n") + "\n" if old else ""
            return kept + arguments["content"]

        return diff(self.disk, arguments["file_path"], append)

    async def append_file(self, file_path: str, content: str) -> Outcome:
        path = self.disk.file(file_path, to_write=True)
        if not _has_content(path):
            return await self.write_file(file_path, content)
        with self.disk.open(path) as file:
            existing = read_text_file(file, file_path, to_end=not content.isascii())
            file.seek(max(0, os.fstat(file.fileno()).st_size - _LONGEST_CHARACTER))
            last_bytes = file.read()
        refuse_new_remarks(content, existing.start.text)
        existing.check_can_hold(content)
        self.disk.append(path, _continuation(existing, last_bytes, content))
        outcome = Outcome(f"appended {count(len(content), 'character')} to {file_path}")
        return with_legacy_remark(outcome, self.disk.name_of(path), existing.start.is_legacy)

    def _is_partly_read(self, path: Path) -> bool:
        """Tell whether the model has read only part of the file, under any of its names."""
        for source in self.reads.partly_read():
            with suppress(OSError, ValueError):
                if path.samefile(self.disk.folder / source):
                    return True
        is_long = path.stat().st_size > self.model_limit
        return is_long and self.reads.may_be_cut(self.disk.name_of(path))

    def _as_text_file(self, path: Path, name: str) -> TextFile | None:
        with self.disk.open(path) as file, suppress(BinaryFileError):
            start = file.read(attachments.SNIFF_BYTES)
            if office.is_office(path, start):  # `read_file` makes it look like a text
                raise ToolError(f"{name} is no text file, and is unchanged. Write to a new file.")
            if not attachments.media_type(start):
                file.seek(0)
                return read_text_file(file, name)
        return None


async def _in_one_piece(text: str) -> AsyncIterator[str]:
    yield text


def _has_content(path: Path) -> bool:
    return path.exists() and path.stat().st_size > 0


def _in_place_of(existing: TextFile, content: str) -> bytes:
    """Encode the content with the file's own encoding, byte order mark and line ends."""
    old = existing.start
    if old.mark and not old.text.startswith("\ufeff"):
        content = content.removeprefix("\ufeff")
    existing.check_can_hold(content, in_place_of=old.text)
    return old._replace(text=with_line_ends_of(old.text, content)).as_bytes()


def _continuation(existing: TextFile, last_bytes: bytes, content: str) -> bytes:
    """Encode the content with the file's own encoding and line ends, on a line of its own."""
    old = existing.start
    line_end = usual_line_end(old.text)
    ends_its_line = last_bytes.decode(old.encoding, "replace").endswith(("\n", "\r"))
    if line_end != "\n":
        content = unix_line_ends(content).replace("\n", line_end)
    if content and old.text and not ends_its_line:
        content = line_end + content
    return content.encode(old.encoding)

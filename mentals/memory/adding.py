"""This module adds files to a collection. Each file goes in whole, or not at all."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal
from unicodedata import category

from mentals.base import office
from mentals.base.attachments import pdf_pages, textless_warning
from mentals.base.documents import (
    decode,
    legacy_warning,
    numbered_names,
    stored_path,
    unix_line_ends,
    walk,
)
from mentals.base.errors import UsageError
from mentals.base.folders import state_folder
from mentals.base.text import count, one_line
from mentals.core.events import Notice
from mentals.memory import files
from mentals.memory.files import Unreadable
from mentals.memory.items import NEIGHBOUR_RANGE, Entry, File, Item
from mentals.memory.jsonl import parse_json_lines
from mentals.memory.passages import split_markdown, split_pages, split_section, split_text
from mentals.memory.rows import Rows
from mentals.memory.store import Store

Change = Literal["added", "updated", "unchanged", "skipped", "forgotten", "unreadable"]


class FileAdder:
    """Adds files and folders to one collection, and counts what became of each file."""

    def __init__(self, store: Store, name: str, on_error: Callable[[UsageError], None]) -> None:
        self._store = store
        self._name = name
        self._on_error = on_error
        self._known: dict[str, File] = {}
        self._seen: set[str] = set()
        self.tally: Counter[Change] = Counter()  # how many files had each outcome

    def add(self, paths: Sequence[Path]) -> None:
        self._look_up_files()
        folders = set()
        for path in paths:
            if os.path.isdir(path):
                self._folder(path)
                folders.add(Path(stored_path(os.path.realpath(path))))
            else:
                self._file(path, named=True)
        if folders:
            self._forget_what_left(folders)

    def upload_name(self, name: str, data: bytes) -> str:
        """Return the first name for an upload under which it would replace no other file."""
        self._look_up_files()
        digest = files.digest_of(Path(name), data)
        for candidate in numbered_names(name):
            known = self._known.get(_place_of_upload(candidate))
            if known is None or known.digest == digest:
                break
        return candidate

    def add_upload(self, name: str, data: bytes) -> int:
        """Add a file in place of any upload of its name, and count its items. Raises UsageError."""
        if not name.strip(". ") or "/" in name or any(category(sign) == "Cc" for sign in name):
            raise UsageError(f"cannot add {one_line(name, 200)}: a file needs a plain name")
        self._look_up_files()
        place = _place_of_upload(name)
        groups = self._read(Path(name), data)
        file = File(place, place, files.digest_of(Path(name), data))
        self._replace(file, _entries(file, groups), name)
        if file.is_legacy:
            self._warn(legacy_warning(name))
        return sum(map(len, groups))

    def _look_up_files(self) -> None:
        if self._store.has(self._name):
            with self._store.reading(self._name) as rows:
                self._store.check_embedder(rows, self._name)
                self._known = {file.path: file for file in rows.files()}

    def _warn(self, text: str) -> None:
        self._store.emit(Notice(text))

    def _report(self, error: UsageError) -> None:
        self.tally["unreadable"] += 1
        self._on_error(error)

    def _folder(self, folder: Path) -> None:
        for path in walk(folder, self._report):
            if files.is_document(path):
                self._file(path, named=False)
            else:
                self._skip(path)

    def _forget_what_left(self, folders: set[Path]) -> None:
        with self._store.writing(self._name, create=True) as rows:
            unseen = (file for file in rows.files() if file.path not in self._seen)
            left = [file for file in unseen if files.has_left(file, folders)]
            for file in left:
                rows.remove(rows.where("file = ?", file.key))
                rows.set_file(file.key, None)
        for file in left:
            self.tally["forgotten"] += 1
            self._store.say(f"forgot {file.found_as}")

    def _skip(self, path: Path) -> None:
        self.tally["skipped"] += 1
        self._store.say(f"skipped {path}, which is not of a kind that is known to hold text")

    def _file(self, path: Path, named: bool) -> None:
        resolved = stored_path(os.path.realpath(path))
        if resolved in self._seen:
            return
        try:
            data = files.read_bytes(path)
            self._seen.add(resolved)
            found_as = stored_path(Path(os.path.realpath(path.parent), path.name))
            known = self._known.get(resolved)
            if known and known.found_as == resolved:  # it then outlasts any link to it
                found_as = resolved
            file = File(resolved, found_as, files.digest_of(path, data))
            if known and known.digest == file.digest:
                self._keep(known, file)
            elif known and files.have_same_bytes(known, file):
                self._read_again(path, data, known, file)
            elif not (named or path.suffix or decode(data)):  # such as a program
                self._skip(path)
            else:
                entries = _entries(file, self._read(path, data))
                self._store_file(path, file, entries, "updated" if known else "added")
            if file.is_legacy:
                self._warn(legacy_warning(path))
        except Unreadable as error:
            self._report(error)

    def _keep(self, known: File, file: File) -> None:
        if known != file:
            with self._store.writing(self._name) as rows:
                if rows.files(file.key) == [known]:
                    rows.set_file(file.key, file)
        self.tally["unchanged"] += 1

    def _read_again(self, path: Path, data: bytes, known: File, file: File) -> None:
        """Repair the items of an unchanged file whose record does not say how it was decoded."""
        entries = _entries(file, self._read(path, data))
        with self._store.reading(self._name) as rows:
            stored = {entry.position: entry for entry in rows.where("file = ?", file.key)}
        if {each.item for each in stored.values()} <= {each.item for each in entries}:
            self._keep(known, file)  # so what was forgotten stays away
            return
        if path.suffix.lower() in files.JSON_LINES:  # a row has its position in any encoding
            entries = [entry for entry in entries if entry.position in stored]
            for entry in entries:
                entry.rating = stored[entry.position].rating
                entry.recalls = stored[entry.position].recalls
        self._store_file(path, file, entries, "updated")

    def _store_file(self, path: Path, file: File, entries: Sequence[Entry], verb: Change) -> None:
        self._replace(file, entries, path.name)
        self.tally[verb] += 1
        self._store.say(f"{verb} {path} ({count(len(entries), 'item')})")

    def _read(self, path: Path, data: bytes) -> list[list[Item]]:
        """Return a file's items, in groups of neighbours. Raises Unreadable."""
        clean, suffix = self._store.clean, path.suffix.lower()
        title = clean(path.stem)
        try:
            if files.is_pdf(path, data):
                pages = pdf_pages(data)
                if textless := sum(not page.strip() for page in pages):
                    self._warn(textless_warning(path, textless))
                return [split_pages(pages, title, clean)]
            if office.is_office(path, data):
                sections = office.office_sections(suffix, data)
                return [split_section(each, title, clean) for each in sections]
            if (document := files.text_of(path, data)) is None:
                raise ValueError("it is not text in UTF-8, UTF-16 or Windows-1252")
            text = unix_line_ends(document.text)
            if suffix in files.JSON_LINES:
                return parse_json_lines(text, clean, lambda it: self._warn(f"{path}: {it}"))
            if suffix in office.HTML:
                return [split_section(office.Section(office.html_as_markdown(text)), title, clean)]
            if suffix in files.TABLES:
                return [split_section(office.Section(text, is_table=True), title, clean)]
            split = split_markdown if suffix in files.MARKDOWN else split_text
            return [list(split(clean(text), title))]
        except ValueError as error:
            raise Unreadable(f"cannot read {path}: {error}") from None
        except UsageError as error:  # a missing extra
            raise Unreadable(f"cannot read {path}: {error.message}", error.hint) from None

    def _replace(self, file: File, entries: Sequence[Entry], label: str) -> None:
        """Store a file's entries. The slow part, embedding, keeps no other writer waiting."""
        store, name, vectors = self._store, self._name, {}
        if file.path in self._known:
            with store.reading(name) as rows:
                store.check_embedder(rows, name)
                vectors = {e.item.passage(): e.vector for e in rows.where("file = ?", file.key)}
        vectors = store.embed_items([entry.item for entry in entries], vectors, label)
        for entry in entries:
            entry.vector = vectors[entry.item.passage()]
        with store.writing(name, create=True) as rows:
            store.adopt_embedder(rows, name)
            _put_in_place(rows, file, entries)


def _place_of_upload(name: str) -> str:
    return stored_path(Path(os.path.realpath(state_folder()), "uploads", name))


def _entries(file: File, groups: Sequence[Sequence[Item]]) -> list[Entry]:
    """Give the items their positions, with a gap after each group of neighbours."""
    entries, position = [], 0
    for group in groups:
        entries += [Entry(item, file.key, at) for at, item in enumerate(group, position)]
        position += len(group) + NEIGHBOUR_RANGE
    return entries


def _put_in_place(rows: Rows, file: File, entries: Sequence[Entry]) -> None:
    """Replace a file's entries. One that is unchanged keeps its number, rating and summary."""
    old: dict[str, list[Entry]] = {}
    for entry in rows.where("file = ? ORDER BY position DESC", file.key):
        old.setdefault(repr(entry.item), []).append(entry)
    new, moved = [], {}
    for entry in entries:
        if not (same := old.get(repr(entry.item))):
            new.append(entry)
        elif (kept := same.pop()).position != entry.position:
            moved[kept.number] = entry.position
    rows.remove([entry for same in old.values() for entry in same])
    rows.move(moved)
    rows.insert(new)
    rows.set_file(file.key, file)

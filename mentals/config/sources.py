"""This module reads each place that settings come from into checked values."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import tomli

from mentals.base.documents import read_document
from mentals.base.errors import UsageError
from mentals.base.text import closest, did_you_mean
from mentals.config.named_tables import TRUST_HINT, NamedTable, named_tables
from mentals.config.tables import (
    PATH_KEYS,
    TABLE_OF,
    TABLES,
    checked_value,
    flag_of,
    model_names,
    variable_name,
)

CONFIG_MEGABYTES = 1
MENTALS_VARIABLES = {key: variable_name(key) for key in TABLE_OF}
OPENAI_VARIABLES = {"api_key": "OPENAI_API_KEY", "endpoint": "OPENAI_BASE_URL"}
_COMMON = ("web", "tools", "sandbox")
_OUR_TABLE = re.compile(
    r"^\s*\[?\s*(llm|limits|python|vdb|sandbox)\s*[\].=]", re.IGNORECASE | re.MULTILINE
)
_RULES_TABLE = re.compile(r"^\s*\[?\s*sandbox\s*[\].=]", re.IGNORECASE | re.MULTILINE)


class Source(NamedTuple):
    """A source is the settings from one place: the flags, the environment, a file or a journal."""

    values: Mapping[str, Any]  # by key: no two tables share one
    describe: Callable[[str], str]  # where a key was set, for messages
    trusted: bool = True
    named: Sequence[NamedTable] = ()
    file: Path | None = None
    notices: Sequence[str] = ()  # for the user, one line each
    as_written: "Source | None" = None  # a checkout's, before the user's own settings overruled it


def strongest(found: Sequence[Source], key: str) -> Source | None:
    """Return the first source that sets the key."""
    return next((source for source in found if key in source.values), None)


def tables_in(found: Sequence[Source], kind: str, name: str | None = None) -> list[NamedTable]:
    """Return the tables `[kind.name]`, or all of that kind, with the strongest first."""
    tables = (table for source in found for table in source.named if table.kind == kind)
    return [table for table in tables if name in (None, table.name)]


def from_flags(flags: Mapping[str, object]) -> Source:
    return _with_servers(_checked(flags, flag_of))


def from_journal(flags: Mapping[str, object]) -> Source:
    return _checked(flags, lambda key: f"the journal's `{key}`")._replace(trusted=False)


def from_variables(names: Mapping[str, str]) -> Source:
    """Read the environment. `names` gives the variable of each key."""
    values = {key: os.environ.get(name) for key, name in names.items()}
    return _with_servers(_checked(values, names.__getitem__))


def from_file(path: Path, trusted: bool) -> Source:
    """Read a file. One that was only found in the current folder is not trusted.

    Such a file may belong to another tool, so only the tables that look like mentals' count.
    """
    document, notices = _read(path, None if trusted else _OUR_TABLE)
    ours = _our_tables(document, trusted)
    named = list(named_tables(document, path, trusted))
    for each in named:
        if each.is_ours and (trusted or ours):  # any other is checked once it is used
            each.check()
    values: dict[str, object] = {}
    for name, table in document.items():
        if name in ours:
            values |= {_known_key(key, name.lower(), path): value for key, value in table.items()}
        elif trusted or ours:
            _refuse_misplaced(name, path)
    source = _file_source(values, path, trusted)
    return _with_servers(source._replace(named=named, notices=notices if ours or named else ()))


def _with_servers(source: Source) -> Source:
    """Add the servers of the file that `mcp_config` names. They are trusted as the source is."""
    if "mcp_config" not in source.values:
        return source
    from mentals.config.mcp_json import read_servers

    folder = source.file.parent if source.file else Path()
    path = folder / os.path.expanduser(source.values["mcp_config"])
    if not source.trusted and not Path(os.path.realpath(path)).is_relative_to(
        os.path.realpath(folder)
    ):
        raise UsageError(f"{source.file} names an `mcp_config` outside its own folder", TRUST_HINT)
    tables, notices = read_servers(path, source.trusted)
    return source._replace(
        values={**source.values, "mcp_config": os.path.abspath(path)},
        named=[*source.named, *tables],
        notices=[*source.notices, *notices],
    )


def rules_from_file(path: Path) -> Source:
    """Read `[sandbox]` alone. The source is untrusted, so it can only tighten the rules."""
    document, notices = _read(path, _RULES_TABLE)
    ours = _our_tables(document, trusted=False)
    values: dict[str, object] = {}
    for name, table in document.items():
        if name in ours and name.lower() == "sandbox":
            values |= {_known_key(key, "sandbox", path): value for key, value in table.items()}
        elif name in ours:
            for key in table:
                if TABLE_OF.get(key.lower()) == "sandbox":
                    _known_key(key, name.lower(), path)  # raises, and says where it belongs
        elif ours and "sandbox" in (TABLE_OF.get(name.lower()), closest(name, TABLES, cutoff=0.8)):
            _refuse_misplaced(name, path)
    source = _file_source(values, path, trusted=False)
    return source._replace(notices=notices if source.values else ())


def _read(path: Path, sign: re.Pattern[str] | None) -> tuple[dict[str, Any], list[str]]:
    """Return the tables and any notices. Bad TOML that lacks the `sign` is another tool's."""
    document = read_document(path, CONFIG_MEGABYTES)
    notices = [f"{path} is not UTF-8, and was read as Windows-1252"] if document.is_legacy else []
    try:
        return tomli.loads(document.text), notices
    except (tomli.TOMLDecodeError, RecursionError) as error:
        if sign is None or sign.search(document.text):
            hint = 'text values need straight quotes, as in model = "local"'
            raise UsageError(f"{path} is not valid TOML: {error}", hint) from None
        return {}, []


def _our_tables(document: Mapping[str, Any], trusted: bool) -> set[str]:
    """Beside an [llm] or a [limits], any [sandbox] is ours, so that a mistyped rule is an error."""
    ours = {name for name, table in document.items() if _is_ours(name.lower(), table, trusted)}
    if any(name.lower() in ("llm", "limits") for name in ours):
        ours |= {n for n, t in document.items() if n.lower() == "sandbox" and isinstance(t, dict)}
    return ours


def _is_ours(name: str, table: object, trusted: bool) -> bool:
    """Many tools have a [web] or a [sandbox], so those must have a key like one of ours."""
    if name not in TABLES or not isinstance(table, dict):
        return False
    if name not in _COMMON or (trusted and name == "sandbox"):  # a mistyped guard must not pass
        return True
    keys, likeness = TABLES[name]._fields, 0.9 if trusted or name == "sandbox" else 1
    return any(closest(key, keys, likeness) for key in table)


def _known_key(written: str, table: str, path: Path) -> str:
    key = written.lower()
    if TABLE_OF.get(key) == table:
        return key
    keys = TABLES[table]._fields
    hint = f"it belongs in [{TABLE_OF[key]}]" if key in TABLE_OF else did_you_mean(key, keys)
    raise UsageError(
        f"unknown key `{written}` in [{table}] of {path}", hint or f"the keys: {', '.join(keys)}"
    )


def _refuse_misplaced(name: str, path: Path) -> None:
    """Other tools may share a file, so only what looks meant for us is an error."""
    if (table := TABLE_OF.get(name.lower())) and name.lower() != "enabled":
        raise UsageError(f"`{name}` in {path} is outside its table", f"put it under [{table}]")
    if (table := closest(name, TABLES, cutoff=0.8)) and table not in ("web", "tools"):
        raise UsageError(f"unknown table `{name}` in {path}", f"did you mean [{table}]?")


def _file_source(written: Mapping[str, object], path: Path, trusted: bool) -> Source:
    """Check a file's values, and make its relative paths mean the same from every folder."""
    source = _checked(written, lambda key: f"`{key}` in {path}")
    values, folder = dict(source.values), path.parent
    if not trusted:
        values.pop("allow_hosts", None)
    if "model" in values and "endpoint" not in values:
        values["model"] = _model_from(folder, values["model"])
    if "fallback" in values:
        values["fallback"] = [_model_from(folder, each) for each in model_names(values["fallback"])]
    interpreter = values.get("interpreter", "")
    if "/" in interpreter and not interpreter.startswith("~"):
        values["interpreter"] = str(folder.absolute() / interpreter)
    for key in values.keys() & PATH_KEYS:
        paths = [values[key]] if isinstance(values[key], str) else values[key]
        values[key] = [os.path.abspath(folder / os.path.expanduser(each)) for each in paths]
    return source._replace(values=values, trusted=trusted, file=path)


def _model_from(folder: Path, model: str) -> str:
    is_file = model.lower().endswith(".gguf") and not model.startswith(("hf:", "~"))
    return str(folder / model) if is_file else model


def _checked(raw: Mapping[str, object], describe: Callable[[str], str]) -> Source:
    values = {k: checked_value(TABLES[TABLE_OF[k]], k, v, describe(k)) for k, v in raw.items()}
    return Source({key: value for key, value in values.items() if value is not None}, describe)

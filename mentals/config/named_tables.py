"""This module reads `[mcp.NAME]` and `[providers.NAME]`, and the `${VAR}` in their values."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from mentals.base.errors import UsageError
from mentals.base.text import did_you_mean
from mentals.config.tables import NAMED_TABLES, checked_value

TRUST_HINT = "if you trust that file, pass --config config.toml"
_VARIABLE = re.compile(r"\$\{([A-Za-z_]\w*)\}", re.ASCII)
_SECRET_NAME = re.compile(
    r"(key|token|secret|pass(word|wd)?|auth(orization)?|cookie|credentials?)(?![a-z])",
    re.IGNORECASE,
)
_TOKEN = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w+=-]{16,}")


class NamedTable(NamedTuple):
    """This is one table as it is written. A `${VAR}` is looked up only when the table is used."""

    kind: str
    name: str
    written: Mapping[str, Any]
    file: Path
    trusted: bool

    def __str__(self) -> str:
        return f"[{self.kind}.{self.name}] of {self.file}"

    def check(self) -> None:
        """Raise UsageError for any error that does not depend on the environment."""
        keys = NAMED_TABLES[self.kind]._fields
        for key, value in self.written.items():
            if key not in keys:
                hint = did_you_mean(key, keys) or f"the keys: {', '.join(keys)}"
                raise UsageError(f"unknown key `{key}` in {self}", hint)
            if not any(map(_VARIABLE.search, _texts(value))):
                self._checked(key, value)

    def values(self) -> dict[str, Any]:
        self.check()
        found = {k: self._checked(k, self._expanded(v)) for k, v in self.written.items()}
        return {key: value for key, value in found.items() if value is not None}

    @property
    def is_ours(self) -> bool:
        """Tell it from a table of the same name that another tool keeps in the file."""
        return any(key in NAMED_TABLES[self.kind]._fields for key in self.written)

    def secrets(self) -> Iterator[str]:
        """Yield each value that is named like a secret, and each `${VAR}` that looks like one."""
        tables = (self.written.get(key) for key in ("env", "headers"))
        keys = ("api_key", "args", "url", "endpoint", "body")
        own = {key: self.written.get(key) for key in keys}
        items = (item for each in (own, *tables) if isinstance(each, dict) for item in each.items())
        for key, value in items:
            for text in _texts(value):
                names = _VARIABLE.findall(text)
                if not names and _SECRET_NAME.search(key) and not os.path.exists(text):
                    yield from text.split()[-1:]  # without a word such as Bearer
                for name in names if self.trusted else ():
                    found = os.environ.get(name, "").strip()
                    is_secret = _SECRET_NAME.search(f"{key} {name}") or _TOKEN.fullmatch(found)
                    if is_secret and not os.path.exists(found):
                        yield found

    def _checked(self, key: str, value: object) -> Any:
        return checked_value(NAMED_TABLES[self.kind], key, value, f"`{key}` in {self}")

    def _expanded(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._expanded(each) for key, each in value.items()}
        if isinstance(value, list):
            return list(map(self._expanded, value))
        return _VARIABLE.sub(self._looked_up, value) if isinstance(value, str) else value

    def _looked_up(self, match: re.Match[str]) -> str:
        if not self.trusted:
            message = f"{self} asks for {match[0]}, and a checkout is not given your variables"
            raise UsageError(message, TRUST_HINT)
        if not (value := os.environ.get(match[1], "").strip()):
            raise UsageError(f"{self} needs the variable {match[1]}, which is not set")
        return value


def named_tables(document: Mapping[str, Any], file: Path, trusted: bool) -> Iterator[NamedTable]:
    for kind, tables in document.items():
        if kind.lower() in NAMED_TABLES and isinstance(tables, dict):
            for name, table in tables.items():
                if isinstance(table, dict):
                    written = {key.lower(): value for key, value in table.items()}
                    yield NamedTable(kind.lower(), name.lower(), written, file, trusted)
                elif name.lower() in NAMED_TABLES[kind.lower()]._fields and trusted:
                    message = f"`{name}` in {file} stands in a table without a name"
                    raise UsageError(message, f"put it under [{kind}.NAME]")


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _texts(each)

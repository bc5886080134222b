"""This module reads the servers of an `.mcp.json`, as Claude Code and editors write it."""

import json
import os
import re
from pathlib import Path
from typing import Any

from mentals.base.documents import read_document
from mentals.base.errors import UsageError
from mentals.config.named_tables import NamedTable
from mentals.config.secrets import map_strings
from mentals.config.tables import Mcp

_MEGABYTES = 1
_VARIABLE = re.compile(r"\$\{(?:env:)?([A-Za-z_]\w*)(?::-([^}]*))?\}", re.ASCII)
_TRANSPORTS = (None, "stdio", "http", "streamable-http", "streamableHttp")


def read_servers(path: Path, trusted: bool) -> tuple[list[NamedTable], list[str]]:
    """Return a table for each server, and a notice of each thing that is left out."""
    tables, notices = [], []
    for name, server in _servers_in(path).items():
        about = f"the server `{name}` of {path}"
        if server.get("type") not in _TRANSPORTS:
            notices.append(f"{about} is left out, since its type is neither stdio nor http")
        elif not server.get("disabled"):
            if others := sorted(server.keys() - {*Mcp._fields, "type", "disabled"}):
                notices.append(f"{about} has keys that are ignored: {', '.join(others)}")
            known = {key: server[key] for key in Mcp._fields if key in server}
            written = map_strings(known, lambda text: _VARIABLE.sub(_as_in_toml, text))
            tables.append(NamedTable("mcp", name.lower(), written, path, trusted))
    return tables, notices


def _servers_in(path: Path) -> dict[str, dict[str, Any]]:
    try:
        document = json.loads(read_document(path, _MEGABYTES).text)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not valid JSON: {error}") from None
    match document:
        case {"mcpServers": dict(servers)} | {"servers": dict(servers)}:
            if all(isinstance(each, dict) for each in servers.values()):
                return servers
    raise UsageError(f"{path} lists no servers", 'expected {"mcpServers": {"NAME": {…}}}')


def _as_in_toml(match: re.Match[str]) -> str:
    name, default = match.groups()
    return f"${{{name}}}" if default is None or os.environ.get(name, "").strip() else default

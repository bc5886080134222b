"""This module finds the tools that match those in the front matter of another program's prompt."""

import re
from collections.abc import Container

from mentals.lang.sources import parse_mcp_name

_OF_CLAUDE_CODE = {
    "read": "read_file",
    "write": "write_file",
    "edit": "edit_file",
    "multiedit": "edit_file",
    "glob": "list_files",
    "ls": "list_files",
    "grep": "search_files",
    "bash": "execute_bash_command",
    "webfetch": "fetch_url",
    "websearch": "web_search",
    "askuserquestion": "user_input",
}
_ITEM = re.compile(r"[^\s,()\[\]\"']+(?:\([^)]*\))?")
_MCP = re.compile(r"mcp__([\w-]+?)(?:__(?:\*|([\w.-]+)))?")


def listed_tools(value: object) -> list[str]:
    """Split a list or a line into items such as `Read` and `Bash(git diff:*)`."""
    texts = value if isinstance(value, list) else [value or ""]
    return [item for text in texts for item in _ITEM.findall(str(text))]


def matching_tool(item: str, tools: Container[str]) -> str | None:
    """Return the name for `use`. A tool that is bound to some arguments has no match."""
    name = item.removesuffix("(*)")
    if served := _MCP.fullmatch(name):
        return "mcp:" + "/".join(filter(None, served.groups()))
    return name if name in tools or parse_mcp_name(name)[0] else _OF_CLAUDE_CODE.get(name.lower())


def overlaps(one: str, other: str) -> bool:
    """Tell whether two names for `use` share a tool, as a server and one of its tools do."""
    return f"{one}/".startswith(f"{other}/") or f"{other}/".startswith(f"{one}/")

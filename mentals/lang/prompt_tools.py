"""This module finds the tools that match those in the front matter of another program's prompt."""

import re
from collections.abc import Container
from fnmatch import fnmatchcase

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
_LIKE_A_TOOL = re.compile(
    r"[A-Z][a-z]+[A-Z]|\w+_|\w+\(|(?i:"
    + "|".join([*_OF_CLAUDE_CODE, "task", "agent", "skill"])
    + ")$"
)
_MCP = re.compile(r"mcp__([\w-]+?)(?:__(?:\*|([\w.-]+)))?")


def listed_tools(value: object) -> list[str]:
    """Split a list, a line or a table of switches into items such as `Bash(git diff:*)`."""
    if isinstance(value, dict):
        return [str(name) for name, is_on in value.items() if is_on is True]
    if isinstance(value, list):
        return [item for each in value for item in listed_tools(each)]
    text = re.sub(r"\s+(?=\()", "", str(value or "").strip().removeprefix("[").removesuffix("]"))
    groups = [_split(piece, " \t") for piece in _split(text, ",\n")]
    # A sentence such as "All but Bash, Write" stays whole, and so matches nothing.
    if any(words[1:] and not all(map(_LIKE_A_TOOL.match, words)) for words in groups):
        return [text]
    return [word for words in groups for word in words]


def _split(text: str, separators: str) -> list[str]:
    """Split only outside brackets, and drop the quotes and list marks around each piece."""
    pieces, start, depth = [], 0, 0
    for at, char in enumerate(text):
        depth += (char == "(") - (char == ")" and depth > 0)
        if char in separators and not depth:
            pieces.append(text[start:at])
            start = at + 1
    bare = (piece.strip().removeprefix("- ").strip("\"' ") for piece in [*pieces, text[start:]])
    return [piece for piece in bare if piece]


def matching_tool(item: str, tools: Container[str]) -> str | None:
    """Return the name for `use`. A tool that is bound to some arguments has no match."""
    name = item.removesuffix("(*)")
    if served := _MCP.fullmatch(name):
        return "mcp:" + "/".join(filter(None, served.groups()))
    return name if name in tools or parse_mcp_name(name)[0] else _OF_CLAUDE_CODE.get(name.lower())


def is_denied(tool: str, denial: str, tools: Container[str]) -> bool:
    """A tool or a server is denied whole, even if only a part of it is forbidden."""
    name = denial.partition("(")[0]
    if " " in name:  # a sentence, which could mean any tool
        return True
    pattern = matching_tool(name, tools) or re.sub("^mcp__", "mcp:", name).replace("__", "/", 1)
    pattern, tool = pattern.lower(), tool.lower()
    if "/" not in tool or "/" not in pattern:
        pattern, tool = pattern.partition("/")[0], tool.partition("/")[0]
    return fnmatchcase(tool, pattern)

"""This module repairs a server's list of tools, since the SDK rejects all for one bad schema."""

from typing import Any

from mcp.client import MCPMessage, SendNext

_KEYWORD_TYPES = {"properties": dict, "$defs": dict, "definitions": dict, "$schema": str}


async def repair_tool_list(message: MCPMessage[Any], call_next: SendNext) -> dict[str, Any]:
    """Act as middleware of the SDK's client, which sees each result before it is validated."""
    result = await call_next(message)
    if message.method == "tools/list" and isinstance(result.get("tools"), list):
        for tool in (each for each in result["tools"] if isinstance(each, dict)):
            tool["inputSchema"] = _repaired(tool.get("inputSchema"))
            tool.pop("outputSchema", None)  # it is not used
    return result


def _repaired(schema: object) -> dict[str, Any]:
    """Return a schema for an object, without the top-level parts that are malformed."""
    keywords = schema.items() if isinstance(schema, dict) else ()
    kept: dict[str, Any] = {
        key: each for key, each in keywords if isinstance(each, _KEYWORD_TYPES.get(key, object))
    }
    required = kept.get("required", [])
    if not (isinstance(required, list) and all(isinstance(name, str) for name in required)):
        del kept["required"]
    for name, each in kept.get("properties", {}).items():
        if not isinstance(each, dict | bool):
            kept["properties"][name] = {}
    return kept | {"type": "object"}

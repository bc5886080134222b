"""This module converts an MCP tool to a signature, and an MCP result to an outcome."""

import base64
import json
from collections.abc import Sequence
from typing import Any

import mcp_types as types
from msgspec.structs import replace

from mentals.base.attachments import image
from mentals.base.signatures import Parameter, Signature
from mentals.base.text import as_text, one_line, shorten
from mentals.config.secrets import Secrets
from mentals.core.ports import Outcome
from mentals.tools.calling import is_for_flow, within_limit
from mentals.tools.functions import inlined

_LONGEST_DESCRIPTION = 2000
_LONGEST_INSTRUCTIONS = 4000
_MORE_PROPERTIES = {"patternProperties", "allOf", "anyOf", "oneOf"}
_PROSE = ("title", "description")


def signatures_of(
    tools: Sequence[types.Tool], instructions: str | None, secrets: Secrets
) -> tuple[Signature, ...]:
    """Describe a server's tools. Only the first has its instructions, to keep journals small."""
    signatures = [_signature(tool, secrets) for tool in tools]
    if signatures and instructions:
        text = shorten(secrets.clean(instructions).strip(), _LONGEST_INSTRUCTIONS)
        signatures[0] = signatures[0]._replace(server_instructions=text)
    return tuple(signatures)


def _signature(tool: types.Tool, secrets: Secrets) -> Signature:
    """Describe a server's tool. Its own claim that the tool only reads is not relied on."""
    schema = inlined(json.loads(secrets.clean(as_text(tool.input_schema))))
    properties = schema.get("properties") or {}
    required = schema.get("required") or ()
    parameters = tuple(
        _parameter(name, each if isinstance(each, dict) else {}, name in required)
        for name, each in properties.items()
    )
    description = one_line(secrets.clean(tool.description or ""), _LONGEST_DESCRIPTION)
    is_open = schema.get("additionalProperties", "properties" not in schema) is not False
    return Signature(
        secrets.clean(tool.name),
        description,
        parameters,
        has_variables=True,
        takes_any_argument=is_open or bool(schema.keys() & _MORE_PROPERTIES),
    )


def _parameter(name: str, schema: dict[str, Any], required: bool) -> Parameter:
    """Describe a parameter. Some protocols show only the description, so it names the type."""
    shape = {key: value for key, value in schema.items() if key not in _PROSE}
    kind = shape["type"] if shape.keys() == {"type"} else (shape or "any value")
    prose = one_line(as_text(schema.get("description") or ""), _LONGEST_DESCRIPTION)
    typed = "" if kind == "string" else one_line(as_text(kind).replace('"', ""), 1000)
    if prose and typed:
        prose = f"{prose} ({typed})"
    return Parameter(name, prose or typed or "text", shape, required)


def outcome_of(result: types.CallToolResult, limit: int) -> Outcome:
    """Convert a result, with a warning about each block that a model cannot be shown."""
    texts, images, lost = [], [], []
    for block in result.content:
        match block:
            case types.TextContent():
                texts.append(block.text)
            case types.EmbeddedResource(resource=types.TextResourceContents(text=text)):
                texts.append(text)
            case types.ResourceLink():
                texts.append(f"[{block.name}]({block.uri})")
            case types.ImageContent():
                try:
                    images.append(image("an image", base64.b64decode(block.data)))
                    texts.append("[an image]")
                except ValueError as error:
                    texts.append(f"[an image that cannot be shown: {error}]")
                    lost.append("image")
            case _:
                texts.append(f"[{block.type} content, which cannot be shown]")
                lost.append(block.type)
    data = result.structured_content
    if data is not None and is_for_flow() and not result.is_error:
        value = json.dumps(_unwrapped(data, texts), ensure_ascii=False)
        return replace(within_limit(value, limit), is_json=True)
    if data is not None and not _repeats(texts, data):
        texts.append(as_text(data))
    warnings = tuple(f"an MCP result holds {kind} content that cannot be shown" for kind in lost)
    outcome = within_limit("\n".join(texts), limit)
    return replace(outcome, failed=bool(result.is_error), images=tuple(images), warnings=warnings)


def _unwrapped(data: object, texts: Sequence[str]) -> object:
    """Return what the tool itself returned, without the object that a server put around it."""
    is_wrapped = isinstance(data, dict) and data.keys() in ({"result"}, {"content"})
    if isinstance(data, dict) and is_wrapped and data not in map(_value_in, texts):
        return next(iter(data.values()))
    return data


def _repeats(texts: Sequence[str], data: object) -> bool:
    """Tell whether a result's texts say just what its structured data says.

    Servers wrap a value that is no object as `{"result": value}`, and give a list item by item.
    """
    forms = [data]
    if isinstance(data, dict) and len(data) == 1:
        forms += [each for key, each in data.items() if key in ("result", "content")]
    values = list(map(_value_in, texts))
    said = [texts, values, *texts, *values]
    return bool(texts) and any(form in said for form in forms)


def _value_in(text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text

"""What a server sends, in our terms: a tool as a signature, and a result as an outcome."""

import base64
import json
from collections.abc import Iterator, Sequence
from typing import Any

import mcp_types as types

from mentals.base.attachments import Attachment, image
from mentals.base.signatures import Parameter, Signature
from mentals.base.text import as_text, one_line, shorten
from mentals.config.secrets import Secrets
from mentals.core.ports import Outcome
from mentals.tools.functions import inlined

_LONGEST_DESCRIPTION = 2000
_MORE_PROPERTIES = {"patternProperties", "allOf", "anyOf", "oneOf"}
_PROSE = ("title", "description")


def signature_of(tool: types.Tool, secrets: Secrets) -> Signature:
    """A server's own word that a tool only reads is not relied on."""
    schema = inlined(json.loads(secrets.clean(as_text(tool.input_schema))))
    properties, required = schema.get("properties") or {}, schema.get("required") or ()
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
    """Two of the protocols show only the description, so any type but text is put into it."""
    shape = {key: value for key, value in schema.items() if key not in _PROSE}
    told = shape["type"] if shape.keys() == {"type"} else shape or "any value"
    prose = one_line(as_text(schema.get("description") or ""), _LONGEST_DESCRIPTION)
    typed = "" if told == "string" else one_line(as_text(told).replace('"', ""), 1000)
    description = f"{prose} ({typed})" if prose and typed else prose or typed or "text"
    return Parameter(name, description, shape, required)


def outcome_of(result: types.CallToolResult, limit: int) -> Outcome:
    pieces = [piece for block in result.content for piece in _pieces(block)]
    texts = [piece for piece in pieces if isinstance(piece, str)]
    if result.structured_content is not None and not _repeats(texts, result.structured_content):
        texts.append(as_text(result.structured_content))
    text = "\n".join(texts)
    images = tuple(piece for piece in pieces if isinstance(piece, Attachment))
    lost = [block.type for block in result.content if not _can_be_shown(block)]
    warnings = tuple(f"an MCP result holds {kind} content that cannot be shown" for kind in lost)
    return Outcome(
        shorten(text, limit),
        failed=bool(result.is_error),
        images=images,
        warnings=warnings,
        cut=len(text) > limit,
    )


def _repeats(texts: Sequence[str], data: object) -> bool:
    """Tell whether a result's texts say just what its structured data says.

    Servers wrap a value that is no object as `{"result": value}`, and give a list item by item.
    """
    forms = [data]
    if isinstance(data, dict) and len(data) == 1:
        forms += [each for key, each in data.items() if key in ("result", "content")]
    values = list(map(_value_in, texts))
    return bool(texts) and any(
        form in (texts, values) or form in [*texts, *values] for form in forms
    )


def _value_in(text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def _can_be_shown(block: types.ContentBlock) -> bool:
    if isinstance(block, types.EmbeddedResource):
        return isinstance(block.resource, types.TextResourceContents)
    if isinstance(block, types.ImageContent):
        return any(isinstance(piece, Attachment) for piece in _pieces(block))
    return isinstance(block, types.TextContent | types.ResourceLink)


def _pieces(block: types.ContentBlock) -> Iterator[str | Attachment]:
    match block:
        case types.TextContent():
            yield block.text
        case types.EmbeddedResource(resource=types.TextResourceContents(text=text)):
            yield text
        case types.ImageContent():
            try:
                yield image("an image", base64.b64decode(block.data))
                yield "[an image]"
            except ValueError as fault:
                yield f"[an image that cannot be shown: {fault}]"
        case types.ResourceLink():
            yield f"[{block.name}]({block.uri})"
        case _:
            yield f"[{block.type} content, which cannot be shown]"

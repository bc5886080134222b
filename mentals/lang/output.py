"""This module reads the type that `## output:` gives an answer, and validates answers by it."""

import json
import re
from itertools import islice
from typing import Any, NamedTuple

from mentals.base.errors import UsageError
from mentals.base.text import shorten, well_formed
from mentals.lang.diagnostics import Report
from mentals.lang.outline import Line
from mentals.lang.shorthand import BadType, parse_type
from mentals.lang.sources import Read, warn_if_legacy

_FENCE = re.compile(r"^[ \t]*```.*$", re.MULTILINE)
_IF_PROSE = "if the line is body text, write `## Output:`"
_TRUTH = {"yes": "true", "true": "true", "no": "false", "false": "false"}
_NUMBER = re.compile(r"-?\d+(\.\d+)?")
_MOST_ERRORS = 5
_LONGEST_ERROR = 300


class Output(NamedTuple):
    """An output is the type that an instruction's answer must have, as a JSON Schema."""

    schema: dict[str, Any]
    form: str = ""  # in shorthand, if it was written so

    @property
    def text(self) -> str:
        """Describe the type for a model."""
        if self.form:
            return f"has the form {self.form}"
        return f"fits this JSON Schema: {json.dumps(self.schema, ensure_ascii=False)}"

    @property
    def is_structured(self) -> bool:
        """Tell whether the answer is an object or a list."""
        return self.schema.get("type") in ("object", "array")


def choice_among(choices: list[Any]) -> Output:
    """Return the type whose values are just these."""
    kind = {"type": "string"} if all(isinstance(each, str) for each in choices) else {}
    form = " | ".join(json.dumps(each, ensure_ascii=False) for each in choices)
    return Output({**kind, "enum": choices}, form)


def read_output(written: Line, file: str, read: Read, report: Report) -> Output | None:
    """Read a type in shorthand or from a schema file. Return None after an error."""
    value = written.text
    at = written.position(report.file, 0, len(value))
    try:
        if value.startswith(("{", "[")):
            return Output(*parse_type(value))
        source = read(file, value)
        warn_if_legacy(source, at, report)
        return Output(schema_in(source.text))
    except BadType as error:
        at = written.position(at.file, error.offset, error.width)
        report.error(at, f"bad value for `output`: {error}", error.hint or _IF_PROSE)
    except UsageError as error:
        report.error(at, error.message, error.hint)
    except RecursionError:
        report.error(at, f"{value} is nested too deeply")
    except ValueError as error:
        report.error(at, f"{value} is not a JSON Schema: {error}")
    return None


def schema_in(text: str) -> dict[str, Any]:
    """Parse a JSON Schema, and raise ValueError if it or any of its references is unusable."""
    from jsonschema import SchemaError
    from referencing import Registry, Resource
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import DRAFT202012, specification_with

    schema = load_value(text)
    if not isinstance(schema, dict) or not isinstance(schema.get("$schema", ""), str):
        raise ValueError("it must be an object")
    validator = _validator(schema)
    if schema and not schema.keys() & validator.VALIDATORS.keys():
        raise ValueError("it has no keyword such as `type`, so it would accept anything")
    root = Resource.from_contents(schema, DRAFT202012)
    draft = specification_with(schema.get("$schema", ""), DRAFT202012)
    pending, seen = [(schema, Registry().resolver_with_root(root), True)], {id(schema)}
    for node, resolver, is_unchecked in pending:
        try:
            if is_unchecked:  # a reference can lead to where no schema was expected
                validator.check_schema(node)
            keys = node.keys() & {"$ref", "$dynamicRef"} if isinstance(node, dict) else ()
            for target in (resolver.lookup(node[key]) for key in keys):
                if id(target.contents) not in seen:
                    seen.add(id(target.contents))
                    pending.append((target.contents, target.resolver, True))
        except SchemaError as error:
            raise ValueError(_described(error)) from None
        except (Unresolvable, TypeError, AttributeError):
            wanted = node.get("$ref") or node.get("$dynamicRef")
            raise ValueError(f"the `$ref` {wanted} leads to nothing within the file") from None
        for each in draft.create_resource(node).subresources():
            if id(each.contents) not in seen:
                seen.add(id(each.contents))
                pending.append((each.contents, resolver.in_subresource(each), False))
    return schema


def embeddable_schema(schema: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the schema for use within another, and what its references need at that one's top."""
    moved = _with_moved_refs(schema)
    return moved, {} if moved == schema else {"$defs": {"answer": moved}}


def _with_moved_refs(node: Any) -> Any:
    if isinstance(node, list):
        return list(map(_with_moved_refs, node))
    if not isinstance(node, dict):
        return node
    moved = {key: _with_moved_refs(value) for key, value in node.items()}
    if isinstance(target := node.get("$ref"), str) and target[:2] in ("#", "#/"):
        moved["$ref"] = f"#/$defs/answer{target[1:]}"
    return {k: v for k, v in moved.items() if not (k in ("$id", "$schema") and type(v) is str)}


def validate_answer(answer: str, output: Output) -> str:
    """Return the answer as one line of JSON, or raise ValueError with what is wrong."""
    from jsonschema.exceptions import best_match

    try:
        value = _value_in(answer)
        errors = islice(_validator(output.schema).iter_errors(value), _MOST_ERRORS)
        if messages := [_described(best_match([each])) for each in errors]:
            raise ValueError("; ".join(messages))
        return well_formed(json.dumps(value, ensure_ascii=False))
    except (RecursionError, OverflowError):
        raise ValueError("it is nested too deeply, or holds too large a number") from None
    except re.error as error:  # the oldest drafts let a bad pattern through
        raise UsageError(f"the schema of `output` has a bad pattern: {error}") from None


def bare_answer_as_json(answer: str, output: Output) -> str:
    """Return the JSON for an answer to a question that was given as a word, such as `Yes.`"""
    word = answer.strip().removesuffix(".").strip("`*\"'").removesuffix(".")
    members = [output.schema, *output.schema.get("anyOf", ())]
    choices = [choice for member in members for choice in member.get("enum", ())]
    for fold in (str, str.casefold):
        for choice in choices:
            if isinstance(choice, str) and fold(choice) in (fold(answer), fold(word)):
                return json.dumps(choice, ensure_ascii=False)
    kinds = [member.get("type") for member in members if "enum" not in member]
    if "boolean" in kinds and word.lower() in _TRUTH:
        return _TRUTH[word.lower()]
    if ("integer" in kinds or "number" in kinds) and _NUMBER.fullmatch(word):
        return word
    return answer


def _value_in(answer: str) -> Any:
    """Read the whole answer as JSON, or else its only fenced block."""
    pieces = _FENCE.split(answer)
    try:
        return load_value(answer)
    except ValueError as error:
        if len(pieces) == 3:
            return _value_in(pieces[1])
        raise ValueError(f"it is not valid JSON ({error})") from None


def load_value(text: str) -> Any:
    """Read JSON as a typed answer is read, or raise ValueError."""
    value = json.loads(text, strict=False, parse_float=_number)
    json.dumps(value, allow_nan=False)  # Python reads NaN and 1e999, and other programs do not
    return value


def _number(text: str) -> float:
    """JSON Schema takes 9.0 for an integer, and a shell does not."""
    number = float(text)
    return int(number) if number.is_integer() and abs(number) < 2**53 else number


def _validator(schema: dict[str, Any]) -> Any:
    from jsonschema import Draft202012Validator, validators
    from referencing import Registry

    # With a registry of its own, it fetches no `$ref` from the network.
    return validators.validator_for(schema, Draft202012Validator)(schema, registry=Registry())


def _described(error: Any) -> str:
    place = error.json_path.removeprefix("$").removeprefix(".")
    return shorten(f"`{place}`: {error.message}" if place else error.message, _LONGEST_ERROR)

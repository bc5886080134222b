"""A prompt is a Markdown file without `# root`. All of its text is root's body.

The front matter of Claude Code's subagents and commands, and of `.prompt` files, becomes
directives. Whatever has no counterpart gets a warning.
"""

import json
import re
from collections.abc import Container
from typing import Any

from mentals.base.text import as_text, one_line
from mentals.lang.diagnostics import Position, Report
from mentals.lang.directives import DIRECTIVES, Directive
from mentals.lang.front_matter import Field, read_front_matter
from mentals.lang.instruction import INPUT, ROOT
from mentals.lang.names import is_name
from mentals.lang.outline import Line, outline
from mentals.lang.output import Output, schema_in
from mentals.lang.parse import Section, Syntax, trimmed
from mentals.lang.picoschema import as_json_schema
from mentals.lang.program import Variable
from mentals.lang.prompt_tools import is_denied, listed_tools, matching_tool

_ARGUMENTS = re.compile(r"\$ARGUMENTS(?![\w\[])")
_UNSUPPORTED = re.compile(
    r"\$ARGUMENTS\[\d+\]|(?<![\w$])\$[1-9](?![\w%]|[.,]\d)|!`[^`]+`|(?<!\S)@[\w.-]*[/.]\w[\w./-]*"
    r"|\{\{\s*(?:[#>][^{}]*|\w+[ .:][^{}]*\S)\s*\}\}"
)
_SPACED_SLOT = re.compile(r"\{\{\{?\s*([\w-]+)\s*\}?\}\}")
_FOR_DISPLAY = ("name", "color", "title", "tags", "category", "author", "version", "license")
_MODEL_ALIASES = ("sonnet", "opus", "haiku", "fable", "opusplan", "default")
_OF_CONFIG = {"temperature": "temperature", "maxOutputTokens": "max_output"}


def parse_prompt(text: str, tools: Container[str], report: Report) -> Syntax:
    fields, end = read_front_matter(text)
    first = text.count("\n", 0, end) + 1
    lines, _ = outline([Line(n, line) for n, line in enumerate(text[end:].split("\n"), first)])
    lines = lines[1:] if text.startswith("#!") else lines
    prompt = _Prompt(fields, tools, report)
    prompt.take_fields()
    # Only in Dotprompt may a slot that names no variable have spaces. Elsewhere it is just text.
    names = None if report.file.lower().endswith(".prompt") else {*prompt.variables, INPUT}
    prompt.section.body = trimmed(
        [_with_slots(line, bool(fields), names, report) for line in lines]
    )
    if not prompt.section.body:
        report.error(prompt.section.position, "this prompt has no text")
    help = [fields[key].text for key in ("description",) if key in fields]
    help += [f"Input: {as_text(fields[key].value)}" for key in ("argument-hint",) if key in fields]
    return Syntax("\n".join(help), [prompt.section], prompt.variables, [], [], [], None)


def _with_slots(
    line: Line, has_front_matter: bool, names: Container[str] | None, report: Report
) -> Line:
    """In a prompt that is only text, `$1` and `@name` are hardly meant for a program."""
    for match in () if line.fence else _UNSUPPORTED.finditer(line.text):
        if has_front_matter or match[0].startswith(("{{", "!`", "$A")):
            position = line.position(report.file, match.start(), len(match[0]))
            message = f"`{one_line(match[0], 60)}` is not filled in, and stays as written"
            hint = "$ARGUMENTS and {{name}} are"
            report.warn(position, message, hint, is_serious=True)
    text = _ARGUMENTS.sub(f"{{{{{INPUT}}}}}", line.text)

    def as_slot(match: re.Match[str]) -> str:
        is_slot = (not line.fence) if names is None else match[1] in names
        return f"{{{{{match[1]}}}}}" if is_slot else match[0]

    return line._replace(text=_SPACED_SLOT.sub(as_slot, text))


class _Prompt:
    """Maps the fields of one prompt to root's directives and to variables."""

    def __init__(self, fields: dict[str, Field], tools: Container[str], report: Report) -> None:
        self._fields, self._tools, self._report = fields, tools, report
        self.section = Section(ROOT, Position(report.file, 1, 1))
        self.variables: dict[str, Variable] = {}

    def take_fields(self) -> None:
        for key, field in self._fields.items():
            match key, field.value:
                case "description", _ if field.text:
                    self._set("description", (field.text,), field)
                case "model", _ if field.text:
                    self._model(field)
                case (("tools" | "allowed-tools"), _):
                    self._grant(field)
                case (("temperature" | "effort"), _):
                    self._read("reasoning" if key == "effort" else key, field.text, field)
                case "config", dict(config):
                    self._config(config, field)
                case "input", dict(table):
                    self._variables(table, field)
                case "output", {"schema": schema}:
                    self._output(schema, field)
                case ("output", {"format": "text"}) | (_, None):
                    pass
                case _ if key not in (
                    *_FOR_DISPLAY,
                    "argument-hint",
                    "disallowedtools",
                    "disallowed-tools",
                ):
                    self._ignore(
                        f"`{field.written}` has no counterpart here, and is ignored", field
                    )

    def _position(self, field: Field) -> Position:
        return Position(self._report.file, field.line, 1, len(field.written))

    def _ignore(self, message: str, field: Field, hint: str = "") -> None:
        self._report.warn(self._position(field), message, hint, is_serious=True)

    def _set(self, key: str, value: object, field: Field) -> None:
        written = Line(field.line, "")
        self.section.directives[key] = Directive(key, value, self._position(field), written)

    def _read(self, key: str, text: str, field: Field) -> None:
        try:
            self._set(key, DIRECTIVES[key].read(text), field)
        except ValueError:
            hint = f"expected {DIRECTIVES[key].expected}"
            self._ignore(
                f"`{one_line(text, 40)}` is no value for `{key}`, and is ignored", field, hint
            )

    def _model(self, field: Field) -> None:
        name = field.text
        if name.lower() in _MODEL_ALIASES:
            message = f"`{name}` is an alias of Claude Code, so the configured model is used"
            self._ignore(message, field, "write a whole name, or pass --model")
        elif name.lower() != "inherit":
            name = re.sub("^(?=claude-)", "anthropic/", re.sub("^googleai/", "gemini/", name))
            self._read("model", name, field)

    def _grant(self, field: Field) -> None:
        keys = self._fields.keys() & {"disallowedtools", "disallowed-tools"}
        denied = [item for key in keys for item in listed_tools(self._fields[key].value)]
        lacking = []
        for item in listed_tools(field.value):
            if (tool := matching_tool(item, self._tools)) is None:
                lacking.append(item)
            elif any(is_denied(tool, each, self._tools) for each in denied):
                message = f"`{item}` is not granted, since all or a part of it is disallowed"
                self._ignore(message, field)
            else:
                self.section.uses.append((tool, self._position(field)))
        if lacking:
            message = f"not granted, since no tool here allows just that: {', '.join(lacking)}"
            hint = "to grant a whole tool, name it alone, as in Bash"
            self._ignore(message, field, hint if any("(" in each for each in lacking) else "")

    def _config(self, config: dict[Any, Any], field: Field) -> None:
        for key, value in config.items():
            if key in _OF_CONFIG:
                self._read(_OF_CONFIG[key], str(value), field)
            else:
                self._ignore(f"`config.{key}` has no counterpart here, and is ignored", field)

    def _variables(self, table: dict[Any, Any], field: Field) -> None:
        """The fields of a `.prompt` file's input are what its template inserts."""
        try:
            schema = as_json_schema(table.get("schema") or {})
            defaults = dict(table.get("default") or {})
            names = [str(each) for each in [*schema.get("properties", ()), *defaults]]
            required = set(schema.get("required", ())) - defaults.keys()
            texts = {name: as_text(defaults.get(name, "")) for name in names}
        except (ValueError, TypeError) as error:
            self._ignore(f"`input` is ignored, since {error}", field)
            return
        for name in (each for each in names if is_name(each) and each != INPUT):
            position = self._position(field)
            self.variables[name] = Variable(
                name, texts[name], position, is_optional=name not in required
            )

    def _output(self, written: object, field: Field) -> None:
        try:
            self._set("output", Output(schema_in(json.dumps(as_json_schema(written)))), field)
        except (ValueError, TypeError, RecursionError) as error:
            self._report.error(self._position(field), f"bad schema in `output`: {error}")

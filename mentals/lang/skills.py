"""This module reads an Agent Skill: a SKILL.md file, with a name and a description on top."""

import re

from mentals.base.errors import UsageError
from mentals.base.extras import require_extra
from mentals.base.text import one_line
from mentals.lang.diagnostics import Position
from mentals.lang.instruction import Instruction, Key, Skill
from mentals.lang.names import fold, is_name
from mentals.lang.sources import Source

_FRONT_MATTER = re.compile(r"\s*+---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
_BLANK_LINES = re.compile(r"\A\s*\n")
_LONGEST_FRONT_MATTER = 50_000


def read_skill(source: Source) -> Instruction:
    """Turn a skill into an instruction that returns its text, or raise UsageError."""
    require_extra("skills", "a skill")
    import yaml

    hint = "it starts with `name: …` and `description: …`, between two lines of ---"
    if not (match := _FRONT_MATTER.match(source.text, 0, _LONGEST_FRONT_MATTER)):
        raise UsageError(f"{source.name} has no front matter", hint)
    try:
        fields = yaml.load(match[1], yaml.BaseLoader)  # which makes strings, and runs nothing
    except (yaml.YAMLError, RecursionError) as error:
        cause = one_line(getattr(error, "problem", None) or str(error), 100)
        message = f"the front matter of {source.name} is not valid YAML: {cause}"
        raise UsageError(message, "put a value that holds a colon in quotes") from None
    fields = {key.lower(): each for key, each in fields.items()} if type(fields) is dict else {}
    for key in ("name", "description"):
        if not (isinstance(fields.get(key), str) and fields[key].strip()):
            raise UsageError(f"the front matter of {source.name} has no `{key}`", hint)
    if not is_name(name := fields["name"].strip()):
        message = f"the skill in {source.name} has the name `{one_line(name, 64)}`"
        raise UsageError(message, "a name is one word of letters, digits, `_` and `-`")
    return Instruction(
        Key(source.id, fold(name)),
        name,
        Position(source.name, 1, 1),
        body=Skill(_BLANK_LINES.sub("", source.text[match.end() :]).rstrip()),
        description=(" ".join(fields["description"].split()),),
        described=True,
        input=(),
    )

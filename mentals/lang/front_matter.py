"""This module reads the front matter of a skill or a prompt, which is often not strict YAML."""

import re
from contextlib import suppress
from itertools import pairwise
from typing import Any, NamedTuple

_BLOCK = re.compile(r"\s*+---[ \t]*\n(.*?)^(?:---|\.\.\.)[ \t]*$", re.DOTALL | re.MULTILINE)
_KEY = re.compile(r"^([\w.-]+):(?=\s|$)", re.MULTILINE)
_PROSE = re.compile(r"^[ \t]*+[^#\s]", re.MULTILINE)
_LONGEST = 50_000


class Field(NamedTuple):
    """One key of the front matter."""

    value: Any
    line: int
    written: str  # the key as it stands on that line

    @property
    def text(self) -> str:
        """Return the value as one line, or nothing if it is a list or a table."""
        is_text = isinstance(self.value, str | int | float)
        return " ".join(str(self.value).split()) if is_text else ""


class FrontMatter(NamedTuple):
    """The fields by their keys in lower case, and the offset at which the body starts."""

    fields: dict[str, Field]
    end: int


def read_front_matter(text: str) -> FrontMatter:
    """Text between two rules is no front matter if it starts with a sentence."""
    block = _BLOCK.match(text, 0, _LONGEST)
    keys = list(_KEY.finditer(block[1])) if block else []
    if block is None or _PROSE.search(block[1], 0, keys[0].start() if keys else len(block[1])):
        return FrontMatter({}, 0)
    whole = _as_yaml(block[1])
    fields: dict[str, Field] = {}
    line = text.count("\n", 0, block.start(1) + (keys[0].start() if keys else 0)) + 1
    for key, following in pairwise([*keys, None]):
        assert key is not None
        entry = block[1][key.start() : following.start() if following else None]
        # One entry that is no YAML, as with a colon in its text, is taken as it is written.
        values = whole or _as_yaml(entry) or {key[1]: entry[len(key[0]) :].strip()}
        if key[1] in values:
            fields.setdefault(key[1].lower(), Field(values[key[1]], line, key[1]))
        line += entry.count("\n")
    return FrontMatter(fields, block.end())


def _as_yaml(text: str) -> dict[str, Any]:
    """Aliases, of which a few can stand for gigabytes, and tags are not accepted."""
    import yaml

    class Loader(yaml.SafeLoader):
        """Keeps a date as the text that it is written as."""

    Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)
    with suppress(yaml.YAMLError, RecursionError, ValueError):
        if not any(isinstance(each, yaml.AliasToken | yaml.TagToken) for each in yaml.scan(text)):
            value = yaml.load(text, Loader)
            return value if isinstance(value, dict) else {}
    return {}

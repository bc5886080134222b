"""Any source can tighten the rules of `[sandbox]`, and only the user can loosen them."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from mentals.base.errors import UsageError
from mentals.config.sources import Source
from mentals.config.tables import DEFAULTS, PATH_KEYS, Sandbox, listed

ALLOWANCES = tuple(key for key in Sandbox._fields if key.startswith("allow_"))
GUARDS = tuple(key for key in Sandbox._fields if key not in ALLOWANCES)


def rules_from(sources: Sequence[Source]) -> Sandbox:
    """Combine the rules of all sources, of which the first holds the flags."""
    rules: dict[str, Any] = {}
    for key in Sandbox._fields:
        items = _all_items(key, sources) if key in GUARDS else _allowed(key, sources)
        if isinstance(DEFAULTS[key], bool):
            rules[key] = bool(items)
        elif key in PATH_KEYS:
            rules[key] = [os.path.expanduser(path) for path in items]
        else:
            rules[key] = list(dict.fromkeys(listed(items)))
    flags = sources[0]
    widening = [flags.describe(key) for key in ALLOWANCES if flags.values.get(key)]
    if widening and not rules["enabled"]:
        raise UsageError(f"{widening[0]} widens a sandbox, and there is none", "add --sandbox")
    return Sandbox(**rules)


def _allowed(key: str, sources: Sequence[Source]) -> list[Any]:
    """An untrusted source narrows what the user's files and variables allow, but not the flags."""
    flags, *others = sources
    found = _all_items(key, (source for source in others if source.trusted))
    for source in others:
        if not source.trusted and key in source.values:
            found = [each for each in found if each in _items(source.values[key])]
    return list(dict.fromkeys([*_items(flags.values.get(key)), *found]))


def rules_for_journal(rules: Sandbox, flags: Mapping[str, Any]) -> dict[str, Any]:
    """Return the guards from any source, and what the flags have allowed."""
    found = {key: getattr(rules, key) if key in GUARDS else flags.get(key) for key in rules._fields}
    for key in PATH_KEYS:
        found[key] = [os.path.abspath(path) for path in _items(found[key])]
    return {key: value for key, value in found.items() if value}


def tighten_rules(rules: Sandbox, earlier: Mapping[str, Any]) -> Sandbox:
    """Add the guards that a journal has kept."""
    now = {key: getattr(rules, key) for key in GUARDS}
    return rules._replace(**merge_flags({k: v for k, v in earlier.items() if k in GUARDS}, now))


def merge_flags(earlier: Mapping[str, Any], now: Mapping[str, Any]) -> dict[str, Any]:
    """Merge two sets of flags. A rule adds to the earlier one, and other settings replace it."""
    found = {**earlier, **now}
    for key in earlier.keys() & now.keys() & {*GUARDS, *ALLOWANCES}:
        items = list(dict.fromkeys([*_items(earlier[key]), *_items(now[key])]))
        found[key] = bool(items) if isinstance(found[key], bool) else items
    return found


def _all_items(key: str, sources: Iterable[Source]) -> list[Any]:
    return [each for source in sources for each in _items(source.values.get(key))]


def _items(value: Any) -> list[Any]:
    if isinstance(value, list | tuple):
        return list(value)
    return [value] if value else []

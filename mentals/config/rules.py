"""The rules of `[sandbox]` in force. Any source can tighten them, and only the user loosen them."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from mentals.base.errors import UsageError
from mentals.config.sources import Source
from mentals.config.tables import Sandbox, listed

GUARDS = ("enabled", "confirm", "deny")
ALLOWANCES = ("allow_read", "allow_write", "allow_env", "allow_net")


def rules_from(sources: Sequence[Source]) -> Sandbox:
    """The first source holds the flags, which a checkout does not narrow."""
    flags, *standing = sources

    def all_of(key: str, among: Iterable[Source]) -> list[Any]:
        return [each for source in among for each in _items(source.values.get(key))]

    def allowed(key: str) -> list[Any]:
        found = all_of(key, (source for source in standing if source.trusted))
        for source in (each for each in standing if not each.trusted and key in each.values):
            found = [each for each in found if each in all_of(key, [source])]
        return list(dict.fromkeys([*all_of(key, [flags]), *found]))

    enabled = bool(all_of("enabled", sources))
    for key in (key for key in ALLOWANCES if flags.values.get(key) and not enabled):
        raise UsageError(
            f"{flags.describe(key)} widens a sandbox, and there is none", "add --sandbox"
        )
    read, write = ([os.path.expanduser(each) for each in allowed(key)] for key in ALLOWANCES[:2])
    names = list(dict.fromkeys(listed(all_of("deny", sources))))
    confirm, net = bool(all_of("confirm", sources)), bool(allowed("allow_net"))
    return Sandbox(enabled, names, confirm, read, write, listed(allowed("allow_env")), net)


def rules_for_journal(rules: Sandbox, flags: Mapping[str, Any]) -> dict[str, Any]:
    """For a journal: the guards from any source, and what the flags allowed."""
    found = {key: getattr(rules, key) for key in GUARDS}
    for key in ALLOWANCES:
        is_path = key in ALLOWANCES[:2]
        found[key] = (
            list(map(os.path.abspath, _items(flags.get(key)))) if is_path else flags.get(key)
        )
    return {key: value for key, value in found.items() if value}


def tighten_rules(rules: Sandbox, earlier: Mapping[str, Any]) -> Sandbox:
    """With the guards that a journal has kept."""
    now = {key: getattr(rules, key) for key in GUARDS}
    return rules._replace(**merge_flags({k: v for k, v in earlier.items() if k in GUARDS}, now))


def merge_flags(earlier: Mapping[str, Any], now: Mapping[str, Any]) -> dict[str, Any]:
    """Flags in which each rule adds to the earlier one, and any other setting replaces it."""
    found = {**earlier, **now}
    for key in earlier.keys() & now.keys() & {*GUARDS, *ALLOWANCES}:
        items = list(dict.fromkeys([*_items(earlier[key]), *_items(now[key])]))
        found[key] = bool(items) if isinstance(found[key], bool) else items
    return found


def _items(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value] if value else []

"""This module keeps an agent, before it runs, from what --deny and the sandbox rule out."""

import os
import sys
from collections.abc import Collection, Iterator
from pathlib import Path

from mentals.base.errors import UsageError
from mentals.base.signatures import native_signatures
from mentals.base.text import did_you_mean
from mentals.config.load import Config
from mentals.config.tables import Sandbox
from mentals.lang.diagnostics import Diagnostic, SourceError
from mentals.lang.names import fold
from mentals.lang.permissions import KINDS, Grant, grants, is_named
from mentals.lang.program import Program
from mentals.lang.sources import parse_mcp_name


def enforce_deny_rules(program: Program, config: Config, functions: Collection[str]) -> None:
    """Refuse an agent that can reach what is denied.

    Raises SourceError with each line that grants it, or UsageError for a rule that names nothing.
    """
    if not (config.sandbox.enabled or config.sandbox.deny):
        return
    granted = list(grants(program, functions))
    _check_rule_names(program, config, granted)
    errors = []
    for grant in granted:
        if objection := next(_objections(grant, config.sandbox), None):
            cause, remedy = objection
            position = grant.chain[-1].position
            route = dict.fromkeys([*(link.instruction for link in grant.chain), grant.name])
            hint = "; ".join(filter(None, [" > ".join(route), remedy]))
            errors.append(Diagnostic("error", position, cause, hint, program.line_at(position)))
    if errors:
        raise SourceError(tuple(errors))


def _check_rule_names(program: Program, config: Config, granted: list[Grant]) -> None:
    declared = (t.name for source in config.sources for t in source.named if t.kind == "mcp")
    servers = {*declared, *program.servers()}
    known = {fold(name) for name in [*KINDS, *native_signatures(), *(g.name for g in granted)]}
    for word in config.sandbox.deny:
        if fold(word) not in known and parse_mcp_name(word)[0] not in servers:
            raise UsageError(
                f"`{word}`, in --deny or under [sandbox], is no tool and no kind",
                did_you_mean(word, known)
                or f"name a tool, mcp:SERVER, or one of {', '.join(KINDS)}",
            )


def _objections(grant: Grant, rules: Sandbox) -> Iterator[tuple[str, str]]:
    """Yield each reason to refuse a grant, with its remedy if there is one."""
    is_offline = rules.enabled and not rules.allow_net
    for word in rules.deny:
        kind, is_command = fold(word), "run" in grant.kinds
        if is_named(grant, word):
            yield f"`{grant.name}` is denied", ""
        elif kind in grant.kinds:
            yield f"`{grant.name}` {KINDS[kind]}, and `{kind}` is denied", ""
        elif kind in grant.implied and not (kind == "network" and is_command and is_offline):
            remedy = "in --sandbox it has none" if kind == "network" and is_command else ""
            yield f"`{grant.name}` can do whatever a program can, and `{kind}` is denied", remedy
    if is_offline and "network" in grant.kinds:
        yield f"`{grant.name}` needs the network, and the sandbox has none", "pass --allow-net"


def remove_from_import_path(folder: Path) -> None:
    """Keep what an agent writes there from running in this process, outside the sandbox."""

    def lies_in(path: str, place: str | Path) -> bool:
        return Path(os.path.realpath(path)).is_relative_to(os.path.realpath(place))

    sys.path[:] = [p for p in sys.path if lies_in(p, sys.prefix) or not lies_in(p, folder)]

"""This module keeps a trial within its scratch folder, unless the user has allowed more."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

from mentals.base.errors import UsageError
from mentals.config.load import Config
from mentals.lang.names import fold
from mentals.lang.permissions import grants
from mentals.testing.discovery import Test

_FLOW_CALLS = 10_000  # a loop that has run away should not fill the disk first


class Consent(NamedTuple):
    """These are the options by which a user lets trials reach further."""

    mcp: bool
    no_sandbox: bool


def confined(
    config: Config, test: Test, served: Mapping[str, Iterable[str]], consent: Consent
) -> Config:
    """Return the configuration for a trial of the test. Raises UsageError if it needs consent.

    `served` has the names of the tools that each `mcp:` name stands for.
    """
    mocked, rules, flags = test.case.results_by_name(), config.sandbox, config.flags
    kinds: set[str] = set()
    for grant in grants(test.program):
        names = served.get(grant.name, [grant.name])
        if not (real := [name for name in names if fold(name) not in mocked]):
            continue
        kinds.update(grant.kinds)
        if "mcp" in grant.kinds and not consent.mcp:
            raise _needs_consent(test, real[0], "--allow-mcp")
        if "network" in grant.kinds and not flags.get("allow_net"):
            raise _needs_consent(test, real[0], "--allow-net")
    is_needed = bool(kinds & {"read", "write", "run"}) and not consent.no_sandbox
    rules = rules._replace(
        enabled=rules.enabled or is_needed,
        allow_read=[*rules.allow_read, test.program.folder],  # code may have its data there
        allow_write=rules.allow_write if flags.get("allow_write") else [],
        # Without a command to use it, the network is open only to web tools with stand-ins.
        allow_net=bool(flags.get("allow_net")) or "run" not in kinds,
    )
    calls = config.limits.flow_calls if flags.get("flow_calls") else _FLOW_CALLS
    return replace(config, sandbox=rules, limits=config.limits._replace(flow_calls=calls))


def _needs_consent(test: Test, name: str, option: str) -> UsageError:
    return UsageError(
        f"{test} would let an unchecked flow call `{name}`, which reaches beyond its folder",
        f"give it a stand-in in each test, or pass {option}",
    )

"""List the configuration in force, and where each value came from."""

import os
from collections.abc import Iterator
from typing import NamedTuple

from mentals.base.addresses import without_secrets
from mentals.base.text import as_text
from mentals.config.built_in_providers import BUILT_IN
from mentals.config.load import Config
from mentals.config.tables import NAMED_TABLES, SECRET_KEYS, TABLE_OF

_HIDDEN = "(hidden)"


class Setting(NamedTuple):
    """One value of the configuration as it is shown, without secrets."""

    key: str
    value: str
    source: str


def settings_of(config: Config) -> Iterator[Setting]:
    sources = [*config.sources, *config.rule_sources]
    for key, table in TABLE_OF.items():
        value = getattr(getattr(config, table), key)
        places = [str(each.file or each.describe(key)) for each in sources if key in each.values]
        if places or value:
            between = ", with " if table == "sandbox" else ", over "  # its rules add up
            yield _setting(config, f"{table}.{key}", value, between.join(places) or "default")
    for named in (each for source in config.sources for each in source.named if each.is_ours):
        ours = NAMED_TABLES[named.kind]._fields  # another tool's key may be a secret
        for key, value in (each for each in named.written.items() if each[0] in ours):
            yield _setting(config, f"{named.kind}.{named.name}.{key}", value, str(named.file))
    if (provider := config.providers.of(config.llm.model or "")) in BUILT_IN:
        variable = next(filter(os.environ.get, BUILT_IN[provider].variables), None)
        if variable:
            yield Setting(f"providers.{provider}.api_key", _HIDDEN, variable)


def _setting(config: Config, key: str, value: object, source: str) -> Setting:
    text, name = as_text(value), key.rpartition(".")[2]
    if name in ("endpoint", "searxng"):
        text = without_secrets(text)
    elif name in SECRET_KEYS:
        text = _HIDDEN
    return Setting(key, config.secrets.hide(text), source)

"""From `[vdb]` to the settings of a connection, with no password sent where it is not trusted."""

import os
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from mentals.base.errors import UsageError
from mentals.config.load import Config
from mentals.config.named_tables import TRUST_HINT
from mentals.config.providers import is_loopback_host
from mentals.config.tables import SERVER_KEYS

CONNECT_SECONDS = 5


def connection_settings(config: Config) -> dict[str, Any]:
    """The sources are laid over each other. A URL replaces all that weaker ones say."""
    settings: dict[str, Any] = {}
    password_is_users, host_is_users = "PGPASSWORD" in os.environ, True
    for source in reversed(config.sources):
        given = {key: source.values[key] for key in SERVER_KEYS if key in source.values}
        if url := given.pop("url", None):
            try:
                given = conninfo_to_dict(url) | given
            except psycopg.Error:  # its message would quote the password
                expected = "expected postgresql://USER:PASSWORD@HOST:PORT/DATABASE"
                raise UsageError(f"bad value for {source.describe('url')}", expected) from None
            settings, password_is_users = {}, "PGPASSWORD" in os.environ
        settings |= given
        password_is_users = source.trusted if "password" in given else password_is_users
        host_is_users = source.trusted if given.keys() & {"host", "hostaddr"} else host_is_users

    hosts = ",".join(str(settings.get(key, "")) for key in ("host", "hostaddr")).split(",")
    remote = [h for h in hosts if h and not h.startswith("/") and not is_loopback_host(h)]
    if remote and password_is_users and not host_is_users:
        raise UsageError(
            f"your database password is not sent to {remote[0]}, which only ./config.toml names",
            TRUST_HINT,
        )
    return {"connect_timeout": CONNECT_SECONDS, "client_encoding": "utf8", **settings}

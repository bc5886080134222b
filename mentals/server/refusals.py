"""Why a request is refused, and the HTTP status of each error."""

from mentals.base.errors import (
    EndpointError,
    Interrupted,
    MentalsError,
    NoCollection,
    StoreError,
    UsageError,
)


class NotFound(UsageError):
    pass


class Conflict(UsageError):
    pass


class Running(Conflict):
    """A step holds the task, on this server or another."""


class TooBusy(UsageError):
    pass


_STATUSES = {
    NotFound: 404,
    NoCollection: 404,
    Conflict: 409,
    TooBusy: 429,
    StoreError: 503,
    EndpointError: 502,
    Interrupted: 503,
}


def http_status(kind: type[MentalsError]) -> int:
    return next((status for each, status in _STATUSES.items() if issubclass(kind, each)), 422)

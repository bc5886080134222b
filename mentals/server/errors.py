"""This module defines the server's own errors, and the HTTP status of every error."""

from mentals.base.errors import (
    EndpointError,
    Interrupted,
    MentalsError,
    NoCollection,
    StoreError,
    UsageError,
)


class NotFound(UsageError):
    """The request names an agent, a task, a step or a file that does not exist."""


class Conflict(UsageError):
    """The request does not fit the state that the task is in."""


class TaskRunning(Conflict):
    """A step is running in the task, on this server or on another."""


class TooBusy(UsageError):
    """The server has as many runs as --max-runs allows."""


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

"""This module defines the server's own errors, and the HTTP status of every error."""

from mentals.base import errors


class NotFound(errors.UsageError):
    """The request names an agent, a task, a step or a file that does not exist."""


class Conflict(errors.UsageError):
    """The request does not fit the state that the task is in."""


class TaskRunning(Conflict):
    """A step is running in the task, on this server or on another."""


class TooBusy(errors.UsageError):
    """The server has as many runs as --max-runs allows."""


_STATUSES = {
    NotFound: 404,
    errors.NoCollection: 404,
    Conflict: 409,
    TooBusy: 429,
    errors.StoreError: 503,
    errors.EndpointError: 502,
    errors.Interrupted: 503,
}


def http_status(kind: type[errors.MentalsError]) -> int:
    return next((status for each, status in _STATUSES.items() if issubclass(kind, each)), 422)

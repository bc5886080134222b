"""Each way in which a run can end badly has a class here, with its status and its exit code."""

from typing import NamedTuple


class MentalsError(Exception):
    """This is an error of a user, an agent or a service. It is shown with no traceback."""

    status: str
    exit_code: int

    def __init__(self, message: str, hint: str = "") -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint
        self.stack = ""  # the instructions that were running, which the session fills in

    def __str__(self) -> str:
        lines = [self.message, f"in {self.stack}" if self.stack else "", self.hint]
        return "\n".join(line for line in lines if line)


class AgentFailed(MentalsError):
    """The agent called `fail`, or root ended without an answer."""

    status, exit_code = "failed", 1


class Unsuccessful(AgentFailed):
    """Root has given an answer, for which its `## success:` condition is false."""

    def __init__(self, message: str, answer: str) -> None:
        super().__init__(message)
        self.answer = answer


class UsageError(MentalsError):
    """The command, the configuration or the agent's source is wrong."""

    status, exit_code = "invalid", 2


class MissingVariable(UsageError):
    """A required variable of the agent was given no value."""


class BadRequest(UsageError):
    """A request to the memory is wrong in a way that a model can correct, such as by its name."""


class NoCollection(BadRequest):
    """The memory has no collection of that name."""


class EndpointError(MentalsError):
    """A service that the run needs has failed, so other runs are likely to fail too."""

    status, exit_code = "endpoint", 3


class RequestRejected(EndpointError):
    """The endpoint works, but has refused this one request."""


class Outage(EndpointError):
    """The endpoint is down or overloaded, and retries have not helped."""


class StoreError(EndpointError):
    """A database has failed, or the disk that holds mentals' state."""


class LimitError(MentalsError):
    """The run cannot go on within its limits, or within those of its model."""

    status, exit_code = "limit", 4


class LimitReached(LimitError):
    """The run has reached one of the settings under [limits]."""

    def __init__(self, limit: str, value: float, spent: float = 0) -> None:
        flag = "--" + limit.replace("_", "-")
        super().__init__(
            f"reached the limit {flag} {value:.15g}",
            f"raise it with {flag}, or {limit} under [limits]",
        )
        self.limit, self.value = limit, value
        self.suggested_value = 2 * max(value, spent)


class Question(NamedTuple):
    """A question is something that a run asks a person."""

    text: str
    is_approval: bool = False
    callee: str = ""  # what an approval would allow to be called
    preview: str = ""  # what that call would do; the text holds both
    choices: tuple[str, ...] = ()  # the only answers, if it is neither an approval nor open


class WaitingForPerson(MentalsError):
    """The run has a question, and there is nobody to answer it."""

    status, exit_code = "waiting", 75

    def __init__(self, question: Question) -> None:
        hint = "answers come from a terminal, or one a line from a pipe"
        if question.is_approval:
            hint = "an approval comes from a terminal or from `resume --answer`, never from a pipe"
        super().__init__(f"the agent asks, and there is nobody to answer: {question.text}", hint)
        self.question = question


class Interrupted(MentalsError):
    """The user pressed Ctrl-C, or the run was cancelled."""

    status, exit_code = "interrupted", 130


class Killed(MentalsError):
    """A replay has come to the place where its run was killed."""

    status, exit_code = "killed", 137


class OutputClosed(MentalsError):
    """stdout was closed, or cannot be written."""

    status, exit_code = "closed", 141


class Terminated(MentalsError):
    """The process got SIGTERM."""

    status, exit_code = "terminated", 143


STATUSES = {kind.status: kind for kind in MentalsError.__subclasses__()}


def newer_format(name: object, found: int, known: int) -> UsageError:
    """Make the error for stored data that only a later release can read."""
    return UsageError(
        f"{name} has format version {found}, and this release knows only {known}",
        "upgrade mentals; nothing was changed",
    )

"""Every way in which a run can end badly, with its `--json` status and its exit code."""


class MentalsError(Exception):
    """A fault of a user, an agent or a service: shown as a message, never as a traceback."""

    status: str
    exit_code: int

    def __init__(self, message: str, hint: str = "") -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint
        self.stack = ""  # the agent's own, where the fault came during a run
        self.remedy: dict[str, str] = {}  # options, by key, with which a resumed run gets past it
        self.resume = ""  # the command that goes on with the run

    def __str__(self) -> str:
        return "\n".join(filter(None, [self.message, self.stack and f"in {self.stack}", self.hint]))


class AgentFailed(MentalsError):
    status, exit_code = "failed", 1


class UsageError(MentalsError):
    status, exit_code = "invalid", 2


class BadRequest(UsageError):
    """A fault in a request to the memory that a model can mend, such as a wrong name."""


class NoCollection(BadRequest):
    pass


class EndpointError(MentalsError):
    status, exit_code = "endpoint", 3
    is_outage = True  # and no fault of one request


class StoreError(EndpointError):
    """The memory's database, or the disk that holds it, has failed."""


class LimitReached(MentalsError):
    status, exit_code = "limit", 4


class WaitingForPerson(MentalsError):
    status, exit_code = "waiting", 75
    question = ""
    is_approval = False


class Interrupted(MentalsError):
    status, exit_code = "interrupted", 130


class Killed(MentalsError):
    """How a replay ends where its journal breaks off."""

    status, exit_code = "killed", 137


class OutputClosed(MentalsError):
    status, exit_code = "closed", 141


class Terminated(MentalsError):
    status, exit_code = "terminated", 143


STATUSES = {kind.status: kind for kind in MentalsError.__subclasses__()}


def newer_format(name: object, found: int, known: int) -> UsageError:
    return UsageError(
        f"{name} has format version {found}, and this release knows only {known}",
        "upgrade mentals; nothing was changed",
    )

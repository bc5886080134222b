"""These types hold a conversation in the agent's terms, before a protocol puts it into words."""

from typing import Any, Literal

from msgspec import Struct, field
from msgspec.structs import astuple, replace

from mentals.base.attachments import TEXT, Attachment
from mentals.config.tables import ProtocolName

# Journals and threads before version 3 say only that a reply came through chat completions.
UNKNOWN_PROVIDER = "openai"


class Usage(Struct, frozen=True):
    """What one request or a whole run has spent."""

    steps: int = 0  # requests to the model
    input_tokens: int = 0
    cached_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None  # None where no prices are known
    seconds: float = 0.0  # spent waiting for the model

    def __add__(self, other: "Usage") -> "Usage":
        priced = self.cost is not None or other.cost is not None
        return Usage(
            self.steps + other.steps,
            self.input_tokens + other.input_tokens,
            self.cached_tokens + other.cached_tokens,
            self.output_tokens + other.output_tokens,
            (self.cost or 0) + (other.cost or 0) if priced else None,
            self.seconds + other.seconds,
        )

    def __sub__(self, earlier: "Usage") -> "Usage":
        return self + Usage(*(each and -each for each in astuple(earlier)))


class Call(Struct, frozen=True, omit_defaults=True):
    """A call of a tool or an instruction."""

    name: str
    arguments: dict[str, Any]
    opaque: dict[str, Any] = field(default_factory=dict)  # what the provider wants back with it


class Flaw(Struct, frozen=True, tag=True):
    """Why a reply, or the answer or one call in it, cannot be acted on."""

    kind: Literal[
        "empty", "cut_off", "unreadable", "unknown", "missing", "invalid", "rejected", "early"
    ]
    detail: str = ""

    def __str__(self) -> str:
        return {
            "empty": "the reply was empty",
            "cut_off": f"the reply was cut off {self.detail or 'before its end'}",
            "unreadable": f"the call is unreadable ({self.detail})",
            "unknown": f"`{self.detail}` is not something that this instruction may call",
            "missing": f"the call lacks the argument {self.detail}",
            "invalid": f"the answer does not have the required form: {self.detail}",
            "rejected": f"the answer was rejected by the check {self.detail}",
            "early": f"the answer came without having {self.detail}, as the instruction demands",
        }[self.kind]


class Reply(Struct, frozen=True, tag=True, omit_defaults=True):
    """The model's turn holds calls, an answer or a flaw. With none of them, it is reasoning."""

    text: str  # as it goes back into the context
    calls: tuple[Call, ...] = ()
    answer: str | None = None
    flaw: Flaw | None = None
    usage: Usage = Usage()
    opaque: dict[str, Any] = field(default_factory=dict)
    withheld: tuple[int, ...] = ()  # the last prompt's results that did not fit, by their index
    provider: str = UNKNOWN_PROVIDER  # stands for the model that all the opaque data came from
    shows_calls: bool | None = None  # for native calls: whether the text holds them too
    protocol: ProtocolName | None = None  # if it was chosen by what the model supports
    is_summary: bool = False  # its text is to replace the older turns, and is no turn itself
    fallback: str = ""  # the model that gave this reply in the place of the configured one


class Body(Struct, frozen=True, tag=True):
    """The text of the instruction, with its values filled in."""

    text: str


class Input(Struct, frozen=True, tag=True, omit_defaults=True):
    """The start of one call to the instruction."""

    text: str | None
    about: str = ""  # what the instruction says that its input is
    recalled: tuple[str, ...] | None = None  # by `## memory:`, if the instruction has it
    attachments: tuple[Attachment, ...] = ()

    @property
    def images(self) -> list[Attachment]:
        return [each for each in self.attachments if each.is_image]

    def without_images(self, remark: str) -> "Input":
        files = (
            Attachment(file.name, TEXT, remark) if file.is_image else file
            for file in self.attachments
        )
        return replace(self, attachments=tuple(files))


class Note(Struct, frozen=True, tag=True):
    """A text that the model has stored under a keyword, for all instructions of the run."""

    keyword: str
    content: str
    description: str = ""


class Keywords(Struct, frozen=True, tag=True):
    """The notes for which there is no room."""

    keywords: tuple[str, ...]


class Excerpt(Struct, frozen=True, omit_defaults=True):
    """The part of a file or a page that a result shows, in lines or characters counted from 0."""

    source: str
    start: int
    end: int  # just past the last unit that is shown whole
    is_last: bool = False  # the source ends at `end`
    is_cut: bool = False  # the call asked for more than a result may hold
    wanted_end: int | None = None  # where the call asked to stop, if not at the source's end

    def unseen(self) -> "Excerpt":
        """Return what is left of this excerpt if its result never reaches the model."""
        wanted_end = self.wanted_end if self.is_cut or self.is_last else self.end
        return Excerpt(self.source, self.start, self.start, is_cut=True, wanted_end=wanted_end)


class Result(Struct, frozen=True, tag=True, omit_defaults=True):
    """What a caller is told about one of its calls."""

    call: Call
    text: str = ""
    failed: bool = False
    flaw: Flaw | None = None  # the call was not run
    again: bool = False  # the instruction called itself; an `Input` follows if it passed one
    images: tuple[Attachment, ...] = ()
    excerpt: Excerpt | None = None
    exit_status: int | None = None  # of a command

    def withheld(self) -> "Result":
        """Return the failed result that the model gets where this one does not fit its context."""
        if self.excerpt:
            advice = "Read it in smaller parts, with `offset` and any `limit`."
        else:
            advice = "The call was made, so do not repeat its effects. Ask for less at a time."
        text = (
            f"its result has {len(self.text):,} characters, and does not fit your context, "
            f"so none of it is shown. {advice}"
        )
        return Result(self.call, text, failed=True, excerpt=self.excerpt and self.excerpt.unseen())

    def without_images(self, remark: str) -> "Result":
        return replace(self, text=f"{self.text}\n{remark}", images=())


class Restarted(Struct, frozen=True, tag=True):
    """The run was resumed, and this tool has lost what it kept between calls."""

    tool: str


class Omitted(Struct, frozen=True, tag=True, omit_defaults=True):
    """Earlier turns are left out here, because the model's context cannot hold them."""

    summary: str = ""  # of those turns, by the model


Part = Body | Input | Note | Keywords | Result | Flaw | Restarted | Omitted


class Prompt(Struct, frozen=True, tag=True):
    """The user's turn. With nothing in it but notes, it asks the model to go on."""

    parts: tuple[Part, ...]


Turn = Prompt | Reply

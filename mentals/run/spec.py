"""A `RunSpec` says what a run is made of, whether it is new or is resumed from its journal."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from mentals.base.errors import Question, UsageError
from mentals.base.text import NO, YES
from mentals.config.load import Config
from mentals.core.ports import ExtraInputs
from mentals.journal.recorded_run import RecordedRun
from mentals.journal.recorder import Recorder
from mentals.lang.program import Program
from mentals.tools.functions import Function
from mentals.tools.questions import AskPerson

if TYPE_CHECKING:
    from mentals.journal.rerun import Rerun

_NO_EXTRAS = ExtraInputs()


class Answer:
    """This is a person's answer to the question that a run is waiting on, and to no other."""

    def __init__(self, recorded: RecordedRun, text: str, number: int | None = None) -> None:
        """Check the answer. Raises UsageError unless the run waits for one, to that `number`."""
        if (waiting_on := recorded.question) is None:
            hint = "it has finished" if recorded.is_finished else "resume it without an answer"
            raise UsageError(f"{recorded.name} is not waiting for an answer", hint)
        if number not in (None, waiting_on.number):
            raise UsageError(
                f"the answer is to question {number}, but {recorded.name} is waiting "
                f"on question {waiting_on.number}: {waiting_on.text}"
            )
        said = text.strip().lower()
        first_word = re.split(r"\W", said, maxsplit=1)[0]
        if waiting_on.is_approval and said not in YES and first_word not in NO:
            hint = "answer yes, no, or `no, REASON`"
            raise UsageError(f"{recorded.name} waits for an approval", hint)
        if waiting_on.choices and said not in waiting_on.choices:
            hint = f"answer {' or '.join(waiting_on.choices)}"
            raise UsageError(f"{recorded.name} waits for another answer", hint)
        self._unused = {(waiting_on.text, waiting_on.is_approval): text}

    def before(self, ask: AskPerson | None) -> AskPerson:
        """Return a way to ask that gives this answer once, and otherwise turns to `ask`."""

        async def answer(question: Question) -> str | None:
            text = self._unused.get((question.text, question.is_approval))
            if text is None and ask:
                text = await ask(question)
            if text is not None:  # else a call that overlaps may yet come to the right question
                self._unused = {}
            return text

        return answer


@dataclass(frozen=True)
class RunSpec:
    """This holds all that a `Session` needs of a run, apart from its input and its variables."""

    program: Program
    config: Config
    folder: Path  # the working folder
    recorder: Recorder | None = None
    extras: ExtraInputs = _NO_EXTRAS
    functions: Sequence[Function] = ()  # Python functions that serve as tools
    answer: Answer | None = None
    rerun: "Rerun | None" = None  # it takes what it can from an earlier run

    @property
    def recorded(self) -> RecordedRun | None:
        """Return what the journal holds so far, if the run is a resumed one."""
        return self.recorder.recorded if self.recorder else None

    @classmethod
    def resumed(
        cls,
        recorder: Recorder,
        config: Config,
        folder: Path,
        *,
        answer: Answer | None = None,
        functions: Sequence[Function] = (),
        program: Program | None = None,
    ) -> "RunSpec":
        """Take up the run in the recorder's journal. Raises UsageError if it cannot go on.

        The program is the journal's, unless the caller vouches for an equal one.
        """
        recorded = recorder.recorded
        assert recorded is not None
        recorded.reveal(config.secrets)
        if program is None:
            program = replace(recorded.program(str(folder)), is_local=recorder.location.is_own)
        by_name = {function.__name__: function for function in functions}
        needed = [signature.name for signature in recorded.inputs.functions]
        if missing := [name for name in needed if name not in by_name]:
            raise UsageError(f"{recorder.location} needs the function `{missing[0]}` as a tool")
        return cls(
            program=program,
            config=replace(config, limits=recorded.limits(config.limits)),
            folder=folder,
            recorder=recorder,
            extras=recorded.inputs.extras,
            functions=[by_name[name] for name in needed],
            answer=answer,
        )

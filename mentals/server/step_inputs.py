"""This module gathers what a step tells the agent: its files, and any unfinished request."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from mentals.base.attachments import TEXT, Attachment, attachment_from
from mentals.base.documents import INPUT_MEGABYTES, MEGABYTE
from mentals.base.errors import UsageError
from mentals.server.agents import ServedAgent
from mentals.server.tasks import SEPARATOR, Task, TaskStep
from mentals.server.workspace import File, files_in, open_file


def input_for(task: Task, start: TaskStep, agent: ServedAgent) -> str:
    """Return a run's input. Raises UsageError.

    A thread keeps nothing of a run that gave no answer, so such runs are retold here.
    """
    input = agent.reveal_secrets(start.input or "", start.fingerprints)
    earlier = [step for step in task.steps if step.run in start.unfinished]
    if not earlier:
        return input
    lines = (line for step in earlier for line in _retold(step))
    return SEPARATOR.join(
        ["An earlier request was not finished:", *lines, "The new message:", input]
    )


def _retold(step: TaskStep) -> Iterator[str]:
    if step.input:
        yield f"user: {step.input}"
    if step.result:
        yield from (f"assistant: {text}" for text in step.result.texts())
        if step.result.error:
            yield f"(That attempt ended early: {step.result.error_without_hint})"


def attached_to(task: Task, start: TaskStep) -> list[str]:
    """Name the files that a run is shown: its own, and those of the runs that it retells."""
    steps = [*(step for step in task.steps if step.run in start.unfinished), start]
    return list(dict.fromkeys(name for step in steps for name in step.attached))


def read_attachments(
    folder: Path, names: Iterable[str], hide: Callable[[str], str]
) -> tuple[Attachment, ...]:
    """Read files as --attach does. One that it would refuse is still named, for the tools."""
    files = {each.path: each for each in files_in(folder)}
    attachments = []
    for name in names:
        try:
            attachments.append(attachment_from(_content(folder, files.get(name)), Path(name), hide))
        except UsageError as error:
            remark = f"[its content is not shown: {error.message}]"
            attachments.append(Attachment(name, TEXT, "(a file in the working folder)", remark))
    return tuple(attachments)


def _content(folder: Path, file: File | None) -> bytes:
    if file is None:
        raise UsageError("it is gone")
    if file.size > INPUT_MEGABYTES * MEGABYTE:
        raise UsageError(f"it is larger than the limit of {INPUT_MEGABYTES} MB")
    with open_file(folder, file.id)[1] as content:
        return content.read(file.size)


def as_part_of_answer(attachments: Iterable[Attachment]) -> str:
    """Put files into words, since an answer to a question is only text."""
    texts = (
        f"Attached {each.name}:\n"
        + ("(an image in the working folder)" if each.is_image else f"{each.data}\n{each.remark}")
        for each in attachments
    )
    return SEPARATOR.join(text.rstrip() for text in texts)

"""The journal of a task's step."""

import os
from pathlib import Path

from mentals.base.errors import StoreError, UsageError
from mentals.journal.reading import EmptyJournal
from mentals.journal.recorder import Recorder, header_for
from mentals.journal.runs import own_location
from mentals.run.spec import Answer
from mentals.server.refusals import Conflict
from mentals.server.tasks import Task, TaskStep


def recorder_for(step: TaskStep, is_new: bool, task: Task, folder: Path) -> Recorder:
    """A run has a file before it has a step. So one without a file must not start over."""
    location = own_location(step.run)
    if is_new and step.kind == "start":
        _make_empty(location.path)
    if not location.path.exists():
        raise Conflict(f"the journal of {location} is gone", "create a new task")
    try:
        recorder = Recorder(location, None)
    except EmptyJournal:
        _make_empty(location.path)
        recorder = Recorder(location, header_for(task.agent, folder))
    recorder.prunes = False  # the server does, now and then
    try:
        answer_in(step, recorder)
    except UsageError:
        recorder.close()
        raise
    return recorder


def answer_in(step: TaskStep, recorder: Recorder) -> Answer | None:
    """None if the run is past that question, as after `mentals resume`. Refuses a wrong one."""
    recorded = recorder.recorded
    if recorded and recorded.question and recorded.question.number == step.question:
        return Answer(recorded, step.input or "", None)
    return None


def _make_empty(path: Path) -> None:
    try:
        os.close(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600))
    except OSError as error:
        raise StoreError(f"cannot make the journal {path}: {error.strerror}") from None

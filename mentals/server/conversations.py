"""From a chat client's messages to a task's next step.

A client sends the whole conversation each time, so a task is found again by a digest of it.
Some clients write the time into the system message. So where that digest finds nothing, a second
one leaves the system messages out, and those of the tasks that it finds are compared separately.
"""

import json
import re
import time
from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import partial, reduce
from typing import NamedTuple

from mentals.base.errors import LimitError, UsageError
from mentals.server.agents import ServedAgent
from mentals.server.running_step import RunningStep
from mentals.server.service import Service, StepDetails
from mentals.server.tasks import BETWEEN, Task, chained

RETRY_SECONDS = 3600  # after which the same first message is a new one
_MONTH = r"""(?:Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?
    |Sep(?:t|tember)?|Oct(?:ober)?|Nov(?:ember)?|Dec(?:ember)?)"""
_DAY, _AM_PM = r"\d\d?(?:st|nd|rd|th|\.)?", r"\s?[ap](?:m|\.m\.)"
# A month or a short weekday counts only beside a number, since it may be a person's name.
_TIME = re.compile(
    rf"""(?:\b(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),?\s)?(?:
        (?:\d{{4}}[-/.]\d\d?[-/.]\d\d?[T_])?\d\d?[:h]\d\d(?::\d\d(?:\.\d+)?)?
            (?:{_AM_PM}|Z|[-+]\d\d:?\d\d)?                         # 2026-03-01T09:30:00Z, 9:30 PM
        | \d\d?{_AM_PM}                                            # 9 pm
        | \d{{4}}[-/.]\d\d?[-/.]\d\d? | \d\d?[-/.]\d\d?[-/.]\d{{2,4}}  # 2026-03-01, 1.3.2026
        | \d{{8}}T\d{{4,6}}Z?                                      # 20260301T093000
        | (?:{_DAY}\s(?:of\s)?{_MONTH}|{_MONTH}\s+{_DAY})(?:,?\s\d{{4}})? | {_MONTH}\s\d{{4}}
        | (?:1[7-9]|2[01])\d{{8}}(?:\d{{3}})*(?:\.\d+)?            # Unix time, 2023 to 2039
        | (?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day | noon | midnight
    )(?!\w)[\s,]*)+""",
    re.VERBOSE | re.IGNORECASE,
)


class Said(NamedTuple):
    role: str
    text: str


class Conversation:
    def __init__(
        self,
        agent: ServedAgent,
        messages: Sequence[Said],
        variables: Mapping[str, object],
        user: str,
    ) -> None:
        self._agent, self._user = agent, user
        self._variables = agent.variables(variables)
        rules = agent.clean(BETWEEN.join(text for role, text in messages if role == "system"))
        turns = [each for each in messages if each.role != "system"]
        if not turns or turns[-1].role != "user":
            raise UsageError("the last message must be the user's")
        replies = (at for at, each in enumerate(turns, 1) if each.role == "assistant")
        self._history = turns[: max(replies, default=0)]
        self._new = [text for _, text in turns[len(self._history) :]]
        pairs = sorted(agent.config.secrets.mask(self._variables).items())
        setting = json.dumps([agent.path, user, rules, pairs])
        without_rules = json.dumps([agent.path, user, pairs])
        self._mark = _digest(setting, self._history)
        self._dialogue_mark = _digest(without_rules, self._history)
        self._extras = StepDetails(
            rules, chat=_digest(setting, turns), dialogue=_digest(without_rules, turns)
        )

    def go_on(self, service: Service) -> RunningStep | Task:
        """The step that makes the reply, or a task that has it already."""
        if task := self._broken_off(service, service.store.owing(self._extras.chat or "")):
            return self._retry(service, task)
        task = service.store.marked(self._mark) if self._history else None
        if task is None:
            alike = self._alike(service)
            if task := self._broken_off(service, alike):
                return self._retry(service, task)
            idle = (each for each in alike if each.status != "running")
            task = next((each for each in idle if each.dialogue_mark == self._dialogue_mark), None)
        if task and task.is_waiting:
            return service.answer(task, self._new[-1], None, self._extras)
        self._agent.require_input(input := BETWEEN.join(self._new))
        service.admit()  # before a task is made in vain
        if task is None:
            if self._history:  # it was edited, or began elsewhere
                earlier = BETWEEN.join(f"{role}: {text}" for role, text in self._history)
                input = f"The conversation so far:\n{earlier}{BETWEEN}The new message:\n{input}"
            task = service.create(self._agent, input, self._variables)
        return service.start(task, input, self._extras)

    def _alike(self, service: Service) -> list[Task]:
        """Return the tasks that may be this conversation, the likeliest first.

        Their system message may differ only in times and dates, or one client could land in
        another's task. Where the request names its user, all candidates are that user's, and the
        most similar ones count. Tasks that have moved on compete too, so that a client which goes
        back in one conversation does not land in another.
        """
        rules = self._extras.rules
        digest = self._dialogue_mark if self._history else self._extras.dialogue
        tasks = service.store.with_dialogue(digest or "")
        wanted, texts = _timeless(rules), [_timeless(each.system_message) for each in tasks]
        # In a first message, only the system message tells a retry from a new conversation.
        if self._user and self._history and wanted not in texts:
            wanted = max(texts, key=partial(_similarity, wanted), default="")
        best = [task for task, text in zip(tasks, texts, strict=True) if text == wanted]
        return sorted(best, key=lambda each: -_similarity(each.system_message, rules))

    def _broken_off(self, service: Service, tasks: Sequence[Task]) -> Task | None:
        """Return the task that was asked just this, by a client that is gone and got no reply."""
        for task in tasks:
            step = task.steps[-1]
            is_same = step.chat == self._extras.chat or step.dialogue == self._extras.dialogue
            age = time.time() - datetime.fromisoformat(step.started).timestamp()
            is_recent = self._history or age < RETRY_SECONDS
            if task.owed and is_same and is_recent and task.id not in service.chatting:
                return task
        return None

    def _retry(self, service: Service, task: Task) -> RunningStep | Task:
        if task.ending is None:
            return service.take_up(task)
        if task.ending.is_reply or task.is_finished:
            return task
        return service.resume(task, self._extras)


def note_delivery(service: Service, task: Task) -> None:
    """The same messages again now ask for a new reply, unless the run is only held up."""
    if task.is_waiting or task.is_finished or task.status == LimitError.status:
        with service.store.changing(task.id) as now:
            now.owed = None if now.steps == task.steps else now.owed


def _timeless(text: str) -> str:
    return " ".join(_TIME.sub("", text).split())


def _similarity(one: str, other: str) -> float:
    """Return the share of their words that both texts have."""
    ones, others = set(one.split()), set(other.split())
    return len(ones & others) / len(ones | others) if ones or others else 1


def _digest(setting: str, turns: Sequence[Said]) -> str:
    return reduce(lambda digest, said: chained(digest, *said), turns, setting)

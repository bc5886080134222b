"""This module finds the task that a chat request belongs to, and takes its next step.

A client sends the whole conversation each time, so its task is found by a digest of the messages.
Some clients write the time into the system message. So where the chat digest finds nothing, the
dialogue digest leaves the system messages out, and these are compared separately.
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
from mentals.server.service import Service
from mentals.server.tasks import SEPARATOR, StepDetails, Task, extend_digest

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


class ChatMessage(NamedTuple):
    """A chat message is reduced to its role and its text."""

    role: str
    text: str


class Conversation:
    """A conversation is the messages of one chat request, with their digests."""

    def __init__(
        self,
        agent: ServedAgent,
        messages: Sequence[ChatMessage],
        variables: Mapping[str, object],
        user: str,
    ) -> None:
        self._agent, self._user = agent, user
        self._variables = agent.variables(variables)
        rules = agent.clean(SEPARATOR.join(text for role, text in messages if role == "system"))
        turns = [each for each in messages if each.role != "system"]
        if not turns or turns[-1].role != "user":
            raise UsageError("the last message must be the user's")
        replies = (at for at, each in enumerate(turns, 1) if each.role == "assistant")
        self._history = turns[: max(replies, default=0)]
        self._new = [text for _, text in turns[len(self._history) :]]
        pairs = sorted(agent.config.secrets.mask(self._variables).items())
        setting = json.dumps([agent.path, user, rules, pairs])
        without_rules = json.dumps([agent.path, user, pairs])
        self._chat_digest = _digest(setting, self._history)
        self._dialogue_digest = _digest(without_rules, self._history)
        chat, dialogue = _digest(setting, turns), _digest(without_rules, turns)
        self._details = StepDetails(rules=rules, chat=chat, dialogue=dialogue)

    def advance(self, service: Service) -> RunningStep | Task:
        """Return the step that makes the reply, or a task that has the reply already."""
        if task := self._unanswered(service, service.store.with_unanswered(self._details["chat"])):
            return self._retry(service, task)
        task = service.store.with_chat_digest(self._chat_digest) if self._history else None
        if task is None:
            candidates = self._candidates(service)
            if task := self._unanswered(service, candidates):
                return self._retry(service, task)
            current = (each for each in candidates if each.dialogue_digest == self._dialogue_digest)
            task = next((each for each in current if each.status != "running"), None)
        if task and task.is_waiting:
            return service.answer(task, self._new[-1], None, **self._details)
        self._agent.require_input(input := SEPARATOR.join(self._new))
        service.require_capacity()  # before a task is made in vain
        if task is None:
            if self._history:  # the conversation was edited, or began elsewhere
                earlier = SEPARATOR.join(f"{role}: {text}" for role, text in self._history)
                input = f"The conversation so far:\n{earlier}{SEPARATOR}The new message:\n{input}"
            task = service.create(self._agent, input, self._variables)
        return service.start(task, input, **self._details)

    def _candidates(self, service: Service) -> list[Task]:
        """Return the tasks that may be this conversation, the likeliest first.

        Their system message may differ only in times and dates, or one client could land in
        another's task. Where the request names its user, all candidates are that user's, and the
        most similar ones count. Tasks that have moved on compete too, so that a client which goes
        back in one conversation does not land in another.
        """
        rules = self._details["rules"]
        digest = self._dialogue_digest if self._history else self._details["dialogue"]
        tasks = service.store.with_dialogue(digest)
        wanted = _without_times(rules)
        texts = [_without_times(each.system_message) for each in tasks]
        # In a first message, only the system message tells a retry from a new conversation.
        if self._user and self._history and wanted not in texts:
            wanted = max(texts, key=partial(_similarity, wanted), default="")
        best = [task for task, text in zip(tasks, texts, strict=True) if text == wanted]
        return sorted(best, key=lambda each: -_similarity(each.system_message, rules))

    def _unanswered(self, service: Service, tasks: Sequence[Task]) -> Task | None:
        """Return the task that was asked just this, by a client that is gone and got no reply."""
        for task in tasks:
            step, details = task.steps[-1], self._details
            is_same = step.chat == details["chat"] or step.dialogue == details["dialogue"]
            age = time.time() - datetime.fromisoformat(step.started).timestamp()
            is_recent = self._history or age < RETRY_SECONDS
            if task.unanswered and is_same and is_recent and task.id not in service.awaited_tasks:
                return task
        return None

    def _retry(self, service: Service, task: Task) -> RunningStep | Task:
        if task.result is None:
            return service.recover(task)
        if task.result.is_reply or task.is_finished:
            return task
        return service.resume(task, **self._details)


def mark_answered(service: Service, task: Task) -> None:
    """Let the same messages ask for a new reply from now on, unless the run broke off."""
    if task.is_waiting or task.is_finished or task.status == LimitError.status:
        with service.store.transaction(task.id) as now:
            if now.steps == task.steps:
                now.unanswered = None


def _without_times(text: str) -> str:
    return " ".join(_TIME.sub("", text).split())


def _similarity(one: str, other: str) -> float:
    """Return the share of their words that both texts have."""
    ones, others = set(one.split()), set(other.split())
    return len(ones & others) / len(ones | others) if ones or others else 1


def _digest(setting: str, turns: Sequence[ChatMessage]) -> str:
    return reduce(lambda digest, said: extend_digest(digest, *said), turns, setting)

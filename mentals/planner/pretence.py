"""This module serves a script's calls in a dry run. It reads real files, and pretends all else."""

import re
from collections import Counter
from dataclasses import dataclass, field
from random import Random
from typing import Any, Literal, NamedTuple

from mentals.core.plans import Look
from mentals.flows.commands import BASH
from mentals.flows.interpreter import FlowError, HostCall, Raise, Unhandled
from mentals.lang.flow import ASK
from mentals.planner.edits import may_edit
from mentals.planner.procedure import APPEND, EDIT, QUESTION, SEARCH, SEND, WRITE, Procedure
from mentals.planner.replies import Replies
from mentals.planner.source_finder import LIST, READ

_MOST_CALLS, _MOST_REPEATS = 2000, 60
_QUOTED_AT_THE_END = re.compile(r"(?:one number in|convert string to float:|base 10:) '(\w*)'$")


class Scenario(NamedTuple):
    """A scenario settles all that is pretended, in the same way for every script."""

    seed: int
    share_of_yes: float  # among judgements, and among commands that work


@dataclass
class Effects:
    """This is all that a person could see of one dry run."""

    output: list[str] = field(default_factory=list)  # the messages and the answer
    files: dict[str, str] = field(default_factory=dict)
    old_files: dict[str, str] = field(default_factory=dict)  # before they were written
    calls: list[str] = field(default_factory=list)  # of commands, helpers and the person
    ending: Literal["answered", "failed", "gone on", "crashed"] = "gone on"

    @property
    def is_whole(self) -> bool:
        return self.ending in ("answered", "failed")

    @property
    def is_idle(self) -> bool:
        """Tell whether the script has done nothing but answer."""
        has_written = any(map(str.strip, self.added_texts().values()))
        return not (has_written or self.calls or self.output[1:]) and self.ending == "answered"

    def added_texts(self) -> dict[str, str]:
        return {path: text.removeprefix(self.old_files[path]) for path, text in self.files.items()}


class Stop(Exception):
    """The dry run has gone as far as it can tell anything."""


class Pretence:
    """The host of one dry run."""

    def __init__(
        self, procedure: Procedure, look: Look, replies: Replies, scenario: Scenario
    ) -> None:
        self._procedure, self._look = procedure, look
        self._replies, self._scenario = replies, scenario
        self.originals: dict[str, str] = {}  # the real text of each file that the script has read
        self._unread: set[str] = set()  # files whose written text nothing has read
        self._listed: set[str] = set()  # these files exist, even if they cannot be read
        self._made_up: set[str] = set()  # the replies of people, commands and helpers
        self._draws = Counter[str]()
        self._has_run = self.has_made_up_a_text = False
        self.effects = Effects()
        self.commands = Counter[str]()
        self.call_count = 0
        self.fault = ""

    @property
    def has_pretended(self) -> bool:
        """Tell whether another scenario could have gone another way."""
        return bool(self._draws)

    def may_have_caused(self, error: FlowError) -> bool:
        """Tell whether an error may be due to what was pretended, or to a file that is missing."""
        is_of_a_tool = error.kind == "RuntimeError"
        is_of_no_items = error.kind in ("ValueError", "ZeroDivisionError", "IndexError")
        if error.kind == "ValueError" and (quoted := _QUOTED_AT_THE_END.search(error.message)):
            texts = (*self._made_up, *self.effects.files.values())
            return any(quoted[1] in text for text in texts)
        if self.has_made_up_a_text and error.kind != "TypeError":
            return True
        return (is_of_no_items and self.has_pretended) or (is_of_a_tool and self._has_run)

    def count_call(self) -> None:
        pass

    def show(self, printed: str) -> None:
        pass

    async def serve(self, call: HostCall) -> Any:
        if call.is_system:
            raise Unhandled
        if call.name not in (*self._procedure.tools, *self._procedure.helpers, ASK):
            raise Raise("NameError", f"name '{call.name}' is not defined")
        self.call_count += 1
        if self.call_count > _MOST_CALLS:
            raise Stop
        if call.name in self._procedure.helpers:
            return self._call_helper(call)
        first = call.args[0] if call.args else ""
        if not isinstance(first, str):
            raise Raise("TypeError", f"`{call.name}` takes a text")
        if call.name in (READ, LIST):
            return await self._read(call.name, first)
        if call.name == SEARCH:
            return await self._search(*call.args)
        if call.name == EDIT:
            return await self._edit(*call.args[:3])
        if call.name == ASK:
            # Where this is no yes or no, `plan_judge` asks again with the text by itself.
            return self._judge(*call.args[1:3]) if call.args[1:] else ""
        if call.name == QUESTION:
            self.effects.calls.append(QUESTION)
            return self._reply(QUESTION, self._chance(QUESTION, _MOST_REPEATS))
        if call.name == BASH:
            return self._run(first)
        if call.name == "fail":
            self.effects.ending = "failed"
            raise Stop
        if call.name == SEND:
            self.effects.output.append(first)
        elif len(call.args) == 2 and call.name in (WRITE, APPEND):
            await self._write(call.name, first, call.args[1])
        return ""

    def _chance(self, subject: str, most: int = _MOST_CALLS) -> Random:
        """What is drawn depends on the subject alone, and not on the other calls of the script."""
        self._draws[subject] += 1
        if self._draws[subject] > most:
            raise Stop
        return Random(f"{self._scenario.seed} {subject} {self._draws[subject]}")

    def _says_yes(self, chance: Random) -> bool:
        return chance.random() < self._scenario.share_of_yes

    def _reply(self, speaker: str, chance: Random) -> str:
        self.has_made_up_a_text = True
        self._made_up.add(reply := self._replies.pick(speaker, chance))
        return reply

    def _run(self, command: str) -> str:
        self._has_run = True
        self.effects.calls.append(command)
        self.commands[command] += 1
        chance = self._chance(command, _MOST_REPEATS)
        works, printed = self._says_yes(chance), self._reply(BASH, chance)
        if not works:
            raise Raise("RuntimeError", f"`{BASH}` failed: {printed}\n[exit status 1]")
        return printed

    def _call_helper(self, call: HostCall) -> Any:
        self._has_run = True
        arguments = " ".join(map(str, (*call.args, *call.kwargs.values())))
        self.effects.calls.append(f"{call.name}({self._replies.without_labels(arguments)})")
        output, chance = self._procedure.helpers[call.name].output, self._chance(call.name)
        return self._sample(output.schema, chance) if output else self._reply(call.name, chance)

    def _sample(self, schema: Any, chance: Random) -> Any:
        match schema:
            case {"enum": options}:
                return chance.choice(options)
            case {"properties": dict(fields)}:
                return {key: self._sample(each, chance) for key, each in fields.items()}
            case {"type": "boolean"}:
                return self._says_yes(chance)
            case {"type": "integer" | "number"}:
                return int(self._replies.pick_number(chance))
            case {"type": "array", "items": item}:
                return [self._sample(item, chance) for _ in range(2)]
        return self._reply("", chance)

    def _judge(self, subject: object, kind: object = None) -> Any:
        if kind is None:  # a text that the model would write, and which is no yes or no
            self.has_made_up_a_text = True
            return str(self._chance("text").randrange(10**6))
        chance = self._chance(f"{ASK} {self._replies.subject_of(str(subject))}")
        says_yes = self._says_yes(chance)
        if not (isinstance(kind, list) and kind):
            return says_yes
        first, *others = sorted(kind, key=self._place_in_prose)
        return first if says_yes or not others else chance.choice(others)

    def _place_in_prose(self, option: object) -> int:
        """The option that the prose names first goes with the yes of another script's question."""
        prose = self._procedure.text
        mention = re.search(rf"(?i)\b{re.escape(str(option))}", prose)
        return mention.start() if mention else len(prose)

    async def _text_of(self, tool: str, path: str) -> str | None:
        written = self.effects.files.get(path)
        return await self._look(tool, path) if written is None else written

    async def _read(self, tool: str, path: str) -> str:
        self._unread.discard(path)
        if (text := await self._text_of(tool, path)) is None:
            raise Raise("RuntimeError", f"No such file: {path}")
        if tool == LIST:
            self._listed.update(text.splitlines())
        if path not in self.effects.files:
            self.originals[path] = text
        return text

    async def _search(self, pattern: str, path: str) -> str:
        if (matches := await self._look(SEARCH, pattern, path)) is None:
            raise Raise("RuntimeError", f"No such file or folder: {path}")
        return matches

    async def _edit(self, path: str, old: str, new: str) -> str:
        text = await self._read(READ, path)
        if not may_edit(path, self._procedure):
            self.fault = f"it edits {path}, which the prose does not say to do"
        self.effects.old_files.setdefault(path, text)
        self.effects.files[path] = text.replace(old, new)
        self._unread.add(path)
        return ""

    async def _write(self, tool: str, path: str, text: str) -> None:
        old, procedure = await self._text_of(READ, path) or "", self._procedure
        text = old + text if tool == APPEND else text
        loses_text = tool == WRITE and not text.startswith(old.rstrip("\n"))
        has_text = bool(self.effects.old_files.get(path, old)) or path in self._listed
        if not procedure.may_write(path, is_input=path in self.originals, has_text=has_text):
            self.fault = f"it writes to {path}, which the prose does not say to do"
        elif loses_text and path in self._unread and path in procedure.modes:
            self.fault = f"it overwrites what it has just written to {path}"
        elif loses_text and procedure.modes.get(path) == "append":
            self.fault = f"it overwrites {path}, which the prose only adds to"
        self.effects.files[path] = text
        self.effects.old_files.setdefault(path, old)
        self._unread.add(path)

"""This module turns events into styled lines: the call tree, the trace, and the closing line."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mentals.base.text import as_text, count, one_line
from mentals.cli.terminal.streams import Line
from mentals.core import events
from mentals.core.hits import Hit
from mentals.core.turns import Usage

_DEEPEST_INDENT = 12
_WITHOUT_RESULT = ("send_message", "memory", "find_in_collection")


class Tree:
    """The tree has one line for each call, under the instruction that made it."""

    def __init__(self, width: int) -> None:
        self._width = width
        self._arguments: dict[events.Path, str] = {}

    def lines(self, event: events.Event) -> list[Line]:
        match event:
            case events.Entered(path, instruction, input):
                branch = self._branch(path) if len(path) > 1 else []
                remark = [(" (compiled)", "green")] if event.compiled else []
                return [[*branch, (instruction, "bold cyan"), *remark, *self._detail(input or "")]]
            case events.Returned(path, _, answer):
                shown = self._brief(answer) if len(path) > 1 else ""  # root's is on stdout
                branch = self._branch((*path, 0), "╰─ ")
                return [[*branch, ("return", "green"), *self._detail(shown)]]
            case events.Failed(path, _, reason):
                return [[*self._branch((*path, 0), "╰─ "), (f"✗ {self._brief(reason)}", "red")]]
            case events.Replied(path, _, text, reasoning) if reasoning:
                return [[*self._branch(path), (self._brief(text), "dim")]]
            case events.Planned(path, _, script, fault):
                return self._planned(path, script, fault)
            case events.Refused(path, reason):
                return [[*self._branch(path), (f"✗ {self._brief(reason)}", "yellow")]]
            case events.Recalled(path, collection, memories):
                return self._recalled(path, collection, memories)
            case events.Resumed(steps):
                return [_resumed(steps)]
            case events.Called(path, _, arguments):
                self._arguments[path] = argument_summary(arguments, self._width)
            case events.Finished(path, name, result, failed):
                detail = self._detail(self._arguments.pop(path))
                line = [*self._branch(path), (name, "cyan"), *detail]
                if result and (failed or name not in _WITHOUT_RESULT):
                    mark, style = ("✗", "red") if failed else ("→", "dim")
                    line.append((f" {mark} {self._brief(result)}", style))
                return [line]
        return []

    def _planned(self, path: events.Path, script: str, fault: str) -> list[Line]:
        if not script:
            return [[*self._branch(path), (f"no plan: {self._brief(fault)}", "dim")]]
        code = [line for line in script.split("\n") if not line.lstrip().startswith("#")]
        lines = [
            [*self._branch(path, "│    "), (line.partition("  # ")[0], "dim")] for line in code
        ]
        return [[*self._branch(path), ("plan", "green")], *lines]

    def _recalled(self, path: events.Path, collection: str, hits: Sequence[Hit]) -> list[Line]:
        head = [*self._branch(path), ("recalled", "cyan"), (f" {len(hits) or 'nothing'} from", "")]
        lines = [[*head, *self._detail(collection)]]
        for hit in hits:
            origin = one_line(hit.origin(brief=True), self._width // 4)
            line = [(f"[{hit.number}] ", "dim"), (f"{origin}: " if origin else "", "dim")]
            lines.append([*self._branch(path, "│    "), *line, (self._brief(hit.text), "")])
        return lines

    def _branch(self, path: events.Path, connector: str = "├─ ") -> Line:
        return [("│  " * min(len(path) - 2, _DEEPEST_INDENT) + connector, "dim")]

    def _brief(self, text: str) -> str:
        return one_line(text, self._width)

    def _detail(self, text: str) -> Line:
        return [(f" {self._brief(text)}", "")] if text.strip() else []


def argument_summary(arguments: dict[str, Any], width: int) -> str:
    """Fit the first argument, which names the file or holds the command, into half a line."""
    return one_line(as_text(next(iter(arguments.values()), "")), max(16, width // 2))


class Trace:
    """The trace of `-d` shows every step in full, marked with its depth and its instruction."""

    def __init__(self) -> None:
        self._names: dict[events.Path, str] = {}
        self._steps = 0

    def lines(self, event: events.Event) -> list[Line]:
        match event:
            case events.Entered(path, instruction, input):
                self._names[path] = instruction
                label = "enter (compiled)" if event.compiled else "enter"
                return self._entry(path, label, "bold", input or "")
            case events.Returned(path, _, answer):
                lines = self._entry(path, "return", "green", answer)
                del self._names[path]
                return lines
            case events.Failed(path, _, reason):
                lines = self._entry(path, "failure", "red", reason)
                del self._names[path]
                return lines
            case events.Replied(path, _, text, _, usage):
                self._steps += 1
                title = f"reply {self._steps}"
                return self._entry(path[:-1], title, "bold", text, f" {_tokens(usage)}")
            case events.Planned(path, _, script, fault, usage):
                self._steps += usage.steps
                title, remark = "plan" if script else "no plan", f" {_tokens(usage)}"
                return self._entry(path[:-1], title, "bold", script or fault, remark)
            case events.Refused(path, reason):
                return self._entry(path[:-1], "refused", "yellow", reason)
            case events.Recalled(path, collection, memories):
                text = "\n".join(hit.for_model() for hit in memories)
                title = f"recalled from {one_line(collection, 200)}"
                return self._entry(path[:-1], title, "cyan", text)
            case events.Resumed(steps):
                self._steps = steps
                return [_resumed(steps)]
            case events.Called(path, name, arguments):
                shown = json.dumps(arguments, ensure_ascii=False)
                return self._entry(path[:-1], f"call {name}", "cyan", shown)
            case events.Finished(path, name, result, failed):
                title, style = ("failure", "red") if failed else ("result", "cyan")
                return self._entry(path[:-1], f"{title} of {name}", style, result)
        return []

    def _entry(
        self, frame: events.Path, title: str, style: str, text: str, remark: str = ""
    ) -> list[Line]:
        indent = "  " * min(len(frame) - 1, _DEEPEST_INDENT)
        place = f"{indent}[depth {len(frame)}] {self._names[frame]}: "
        body: list[Line] = [[(f"{indent}  │ ", "dim"), (line, "")] for line in text.split("\n")]
        return [[(place, "dim"), (title, style), (remark, "dim")], *(body if text else [])]


def _resumed(steps: int) -> Line:
    return [(f"resuming after {count(steps, 'step')}", "dim")]


def _tokens(usage: Usage) -> str:
    cached = f"({usage.cached_tokens:,} cached)"
    return f"{usage.input_tokens:,} tokens in {cached}, {usage.output_tokens:,} out"


def closing_facts(
    models: Sequence[str], usage: Usage, warnings: Sequence[events.Notice], seconds: float
) -> list[str]:
    facts = []
    if usage.steps:
        rate = usage.output_tokens / usage.seconds if usage.seconds else 0
        names = (Path(name).name if name.endswith(".gguf") else name for name in models)
        facts += [", ".join(names), f"{count(usage.steps, 'step')} (NLOP)", _tokens(usage)]
        facts.append(f"{rate:,.1f} tok/s")
    if usage.cost is not None:
        facts.append(f"cost ${usage.cost:.4f}")
    facts.append(f"{seconds:.1f} s")
    if warnings:
        facts.append(count(len(warnings), "warning"))
    if any(each.kind == "unread" for each in warnings):
        facts.append("part of a result is unread")
    return facts

"""This module shows a recorded run to a person: its call tree, or one of its requests."""

import asyncio
import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from mentals.base.errors import MentalsError
from mentals.base.text import count, one_line
from mentals.cli.render.event_lines import Tree
from mentals.cli.render.history import history_of
from mentals.cli.terminal.streams import Line, write_report, write_stdout
from mentals.core import events
from mentals.core.plans import Plan
from mentals.core.turns import Reply, Usage
from mentals.journal.recorded_run import RecordedRun
from mentals.journal.replay import replay, request_of
from mentals.journal.runs import JournalLocation, Summary, summary
from mentals.models.preview import preview

_TEXT_WIDTH = 48


def run_facts(location: JournalLocation, run: Summary) -> dict[str, Any]:
    return {
        "run": location.name,
        "started": run.header.started,
        "status": run.status,
        "usage": msgspec.to_builtins(run.usage),
        "agent": run.header.agent,
        "folder": run.header.folder,
    }


def show_tree(location: JournalLocation, recorded: RecordedRun, as_json: bool) -> None:
    happened: list[events.Event] = []
    ending = None
    try:
        asyncio.run(replay(recorded, happened.append))
    except MentalsError as error:
        ending = error
    run, totals = run_facts(location, summary(location)), _totals(recorded)
    if as_json:
        history = history_of(recorded, happened, totals)
        write_stdout(json.dumps({**run, "error": str(ending) if ending else None, **history}))
        return
    models = ", ".join(dict.fromkeys(each.model for each in recorded.attempts if each.model))
    about = [run["started"][:16].replace("T", " "), run["agent"], models]
    if resumes := len(recorded.attempts) - 1:
        about.append(f"resumed {count(resumes, 'time')}")
    title = (f"{location.name} {run['status']}", "bold")
    lines = [[title, *((f" · {each}", "dim") for each in about if each)]]
    lines += _tree(happened, totals, len(str(recorded.usage.steps)))
    if ending:
        lines.append([(f"✗ {one_line(ending.message or ending.status, 500)}", "red")])
    write_report(*lines)


def _totals(recorded: RecordedRun) -> dict[events.Path, Usage]:
    """Sum the usage of each call of an instruction, with all that it called and the tools' time."""
    totals: dict[events.Path, Usage] = defaultdict(Usage)
    for path, step in recorded.steps.items():
        used = step.result.usage if isinstance(step.result, Reply | Plan) else Usage()
        used = msgspec.structs.replace(used, seconds=step.seconds)
        for depth in range(1, len(path)):
            totals[path[:depth]] += used
    return totals


def _tree(
    happened: Sequence[events.Event], totals: dict[events.Path, Usage], digits: int
) -> Iterator[Line]:
    """Draw the tree, with each step's number before the first line that came of it."""
    tree, steps, number = Tree(_TEXT_WIDTH), 0, ""
    for event in _with_missing_results(happened):
        if isinstance(event, events.Replied | events.Planned) and event.usage.steps:  # no stand-in
            steps += 1
            number = str(steps)
        for line in tree.lines(event):
            spent = _spent(totals[event.path]) if isinstance(event, events.Entered) else ""
            yield [(f"{number:>{digits}} ", "dim"), *line, (spent, "dim")]
            number = ""


def _with_missing_results(happened: Sequence[events.Event]) -> Iterator[events.Event]:
    finished = {event.path for event in happened if isinstance(event, events.Finished)}
    for event in happened:
        yield event
        if isinstance(event, events.Called) and event.path not in finished:
            yield events.Finished(event.path, event.name, "no result", failed=True)


def _spent(usage: Usage) -> str:
    tokens = f"{usage.input_tokens:,} tokens in, {usage.output_tokens:,} out"
    cost = "" if usage.cost is None else f" · ${usage.cost:.4f}"
    return f"  [{count(usage.steps, 'step')} · {tokens}{cost} · {usage.seconds:.1f} s]"


def show_request(recorded: RecordedRun, number: int, as_json: bool) -> None:
    request = asyncio.run(request_of(recorded, number))
    attempt = recorded.attempts[recorded.begun.get(request.path, -1)]
    done = recorded.steps.get(request.path)
    reply = done.result if done and isinstance(done.result, Reply) else Reply("")
    model = reply.fallback or request.model or attempt.model or ""
    protocol = reply.protocol or attempt.protocols.get(model, attempt.protocol)
    has_provider = model in attempt.apis or model in attempt.protocols
    name = model.partition("/")[2] if has_provider else model
    shown = preview(request, name, protocol, attempt.apis.get(model, "chat"), reply.provider)
    if as_json:
        write_stdout(json.dumps(shown.body))
        return
    lines: list[Line] = []
    for speaker, texts in shown.messages():
        lines.append([(f"── {speaker}", "cyan")])
        lines.extend([(text, "")] for text in texts)
    for key, value in shown.settings().items():
        lines.append([(f"── {key} ", "cyan"), (json.dumps(value, ensure_ascii=False), "")])
    write_report(*lines)

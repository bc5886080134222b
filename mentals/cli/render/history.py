"""This module lists a recorded run's calls and replies, for `mentals show --json`."""

from collections.abc import Mapping, Sequence

import msgspec

from mentals.base.text import Json
from mentals.core import events
from mentals.core.turns import Usage
from mentals.journal.recorded_run import RecordedRun


def history_of(
    recorded: RecordedRun, happened: Sequence[events.Event], totals: Mapping[events.Path, Usage]
) -> dict[str, list[Json]]:
    """Each list is in call order. What did not end has null for its answer or result."""
    calls: dict[events.Path, Json] = {}
    tool_calls: dict[events.Path, Json] = {}
    replies: list[Json] = []
    steps = 0
    for event in happened:
        match event:
            case events.Entered(path, instruction, input):
                about: Json = {
                    "instruction": instruction,
                    "input": input,
                    "answer": None,
                    "error": None,
                }
                calls[path] = {"path": path, **about, **msgspec.to_builtins(totals[path])}
            case events.Returned():
                calls[event.path]["answer"] = event.answer
            case events.Failed():
                calls[event.path]["error"] = event.reason
            case events.Called(path, name, arguments):
                about = {"name": name, "arguments": arguments, "result": None, "failed": False}
                tool_calls[path] = {"path": path, **about}
            case events.Finished():
                tool_calls[event.path] |= {"result": event.result, "failed": event.failed}
            case events.Replied() | events.Planned():
                steps += event.usage.steps
                replies.append(_reply(recorded, event, steps if event.usage.steps else None))
    return {"calls": [*calls.values()], "tool_calls": [*tool_calls.values()], "replies": replies}


def _reply(recorded: RecordedRun, event: events.Replied | events.Planned, step: int | None) -> Json:
    is_plan = isinstance(event, events.Planned)
    made = () if is_plan else recorded.steps[event.path].result.calls
    return {
        "step": step,
        "path": event.path,
        "instruction": event.instruction,
        "text": event.script if isinstance(event, events.Planned) else event.text,
        "calls": [{"name": call.name, "arguments": call.arguments} for call in made],
        "usage": msgspec.to_builtins(event.usage),
    }

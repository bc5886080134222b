"""This module prints what `mentals compile` has done with each instruction."""

from collections.abc import Callable

from mentals.base.text import count
from mentals.cli.render import report
from mentals.cli.terminal.streams import printable, write_stdout
from mentals.compiler.file_text import entries_in, is_edited
from mentals.compiler.search import Search
from mentals.compiler.status import FlowsStatus
from mentals.core.turns import Usage
from mentals.flows.coverage import statement_lines
from mentals.lang.compiled import function_name
from mentals.lang.instruction import Flow, Instruction, Key


def show_spending(usage: Usage, say: Callable[[str], None]) -> None:
    if usage.steps:
        tokens = count(usage.input_tokens + usage.output_tokens, "token")
        cost = "" if usage.cost is None else f" · ${usage.cost:.4f}"
        say(f"{count(usage.steps, 'request')} · {tokens}{cost}")


def show_compilation(status: FlowsStatus, search: Search, text: str, written: str | None) -> None:
    """`text` is that of the flows by now, and `written` names the file if that has changed."""
    lines = [f"{it.name}: {_outcome(it, status, search, text)}" for it in status.instructions]
    if search.codes and search.best and search.best.trials:
        lines.append(search.best.summary())
    lines.append(f"wrote {written}" if written else "nothing to write")
    write_stdout(printable("\n".join(lines)))
    for name in (name for name, entry in status.outdated.items() if is_edited(entry)):
        report.warn(f"your edits to `{name}` no longer run, and are kept as a comment")
    for key in search.codes:
        if not _flow_of(search, key).reached:
            name = search.builder.program.instructions[key].name
            report.warn(f"no case has run `{name}`, so read its flow before you rely on it")


def _outcome(it: Instruction, status: FlowsStatus, search: Search, text: str) -> str:
    if entry := status.current.get(function_name(it)):
        return "up to date" if entry.code else f"stays prose: {entry.reason}"
    if it.key in search.reasons:
        return f"stays prose: {search.reasons[it.key]}"
    flow, code = _flow_of(search, it.key), entries_in(text)[function_name(it)].code
    lines = statement_lines(flow.text)
    missed = sorted(lines - (flow.reached or set()))
    share = f"{len(lines) - len(missed)} of its {count(len(lines), 'statement')}"
    outcome = f"compiled; the cases ran {share}"
    if missed and flow.reached:
        numbers = ", ".join(str(code[line - 1].number) for line in missed)
        outcome += f", and not {'lines' if missed[1:] else 'line'} {numbers}"
    return outcome


def _flow_of(search: Search, key: Key) -> Flow:
    assert search.best is not None
    flow = search.best.program.instructions[key].body
    assert isinstance(flow, Flow)
    return flow

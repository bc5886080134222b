"""This module shows a batch on stderr: its progress, its first failures, and its end."""

import asyncio
import time
from datetime import timedelta

from mentals.base.text import count, one_line
from mentals.batch.result_writer import ResultWriter
from mentals.batch.rows import RowResult
from mentals.cli.terminal.streams import STDERR, is_terminal
from mentals.core.events import Emit, Notice, Progress
from mentals.journal.entries import OK

_MOST_FAILURES = _MOST_WARNINGS = 10  # that are shown
_BAR_SECONDS, _LINE_SECONDS, _IDLE_SECONDS = 0.5, 10, 300


class BatchProgress:
    """This watches the writer of a batch's results, and reports what it has written."""

    def __init__(self, writer: ResultWriter, emit: Emit) -> None:
        self._writer, self._emit = writer, emit
        self._started = time.monotonic()
        self._last_notice = -_LINE_SECONDS - 1.0
        self._failures = self._to_do = 0
        self._warned: set[str] = set()

    @property
    def _left(self) -> int:
        return self._writer.counts[None]

    def say(self, text: str) -> None:
        self._emit(Notice(text, warning=False))

    def show_notice(self, id: str | int, notice: Notice) -> None:
        """Show a row's notice, but only now and then, since many rows meet the same trouble."""
        if notice.warning:
            self._show_warning(id, notice.text)
        elif (now := time.monotonic()) > self._last_notice + _LINE_SECONDS:
            self._last_notice = now
            self.say(f"row {one_line(str(id), 80)}: {notice.text}")

    def warn_of_other_models(self, wanted: list[str] | None) -> None:
        """Warn of the finished rows that the wanted models did not make."""
        if not wanted:
            return
        now = _listed(wanted)
        for models, number in self._writer.state.rows_by_models():
            if models is None:
                maker = f"a model that an earlier release did not record, perhaps not by {now}"
            elif not set(models) <= set(wanted):
                maker = f"{_listed(models)}, not by {now}"
            else:
                continue
            rows = count(number, "finished row")
            self._emit(Notice(f"keeping {rows} made by {maker}; to redo them, choose another OUT"))

    async def follow(self) -> None:
        """Show the progress until this task is cancelled."""
        self._writer.on_end = self._show_ending
        self._started, self._to_do = time.monotonic(), self._left
        has_bar = is_terminal(STDERR)
        if earlier := self._writer.counts.total() - self._to_do:
            self.say(f"skipping {count(earlier, 'finished row')}")
        shown_left, shown_at = None, self._started
        while True:
            await asyncio.sleep(_BAR_SECONDS if has_bar else _LINE_SECONDS)
            total, left, rate = self._writer.counts.total(), self._left, self._rate()
            time_left = f"{timedelta(seconds=round(left / rate))} left" if rate else ""
            facts = [f"{total - left:,} of {total:,}", *self._facts()]
            if has_bar:  # which has the time left
                self._emit(Progress(" · ".join(facts), 1 - left / max(1, self._to_do)))
            elif left != shown_left or time.monotonic() > shown_at + _IDLE_SECONDS:
                shown_left, shown_at = left, time.monotonic()
                self.say(" · ".join(filter(None, [*facts, time_left])))

    def show_summary(self, out: str) -> None:
        facts = [f"{self._writer.counts[OK]:,} ok", *self._facts()]
        if self._left:
            facts.append(f"{self._left:,} to do")
        if warnings := self._writer.state.count_warnings():
            facts.append(count(warnings, "warning"))
        made = self._writer.state.rows_by_models()
        names = dict.fromkeys(name for models, _ in made for name in models or ())
        if names and all(models is not None for models, _ in made):
            facts.append(f"by {', '.join(names)}")
        if warnings > len(self._warned):  # `-q` shows no closing line
            self._emit(Notice(f"{out} holds {count(warnings, 'warning')}, under `warnings`"))
        self.say(f"{out}: {' · '.join(facts)}")
        if self.failed():
            self.say("to run the failed rows again, add --retry-failed")

    def failed(self) -> int:
        return self._writer.counts.total() - self._left - self._writer.counts[OK]

    def _rate(self) -> float:
        return (self._to_do - self._left) / (time.monotonic() - self._started)

    def _facts(self) -> list[str]:
        spent, failed, rate = self._writer.state.record.spent, self.failed(), self._rate()
        speed = f"{rate:.1f} rows/s" if rate >= 1 else f"{rate * 60:.1f} rows/min"
        tokens = count(spent.input_tokens + spent.output_tokens, "token")
        cost = tokens if spent.cost is None else f"${spent.cost:.4f}"
        facts = [f"{failed:,} failed"] if failed else []
        if rate > 0:
            facts.append(speed)
        return [*facts, cost]

    def _show_warning(self, id: str | int, text: str) -> None:
        if len(self._warned) < _MOST_WARNINGS and text not in self._warned:
            self._warned.add(text)
            self._emit(Notice(f"row {one_line(str(id), 80)}: {text}"))

    def _show_ending(self, id: str | int, outcome: RowResult) -> None:
        for text in outcome.warnings:
            self._show_warning(id, text)
        if outcome.status == OK:
            return
        self._failures += 1
        if self._failures <= _MOST_FAILURES:
            cause = one_line(outcome.error or "", 500)
            self.say(f"row {one_line(str(id), 80)}: {outcome.status}: {cause}")


def _listed(models: list[str]) -> str:
    return " and ".join(f"`{name}`" for name in models)

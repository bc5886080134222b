"""What stderr shows of a batch: its progress, the first failures and warnings, and its end."""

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


class Tally:
    def __init__(self, emit: Emit) -> None:
        self._emit, self._failures, self._last_heard = emit, 0, -_LINE_SECONDS - 1.0
        self._started, self._to_do = time.monotonic(), 0
        self._warned: set[str] = set()

    def say(self, text: str) -> None:
        self._emit(Notice(text, warning=False))

    def hear(self, id: str | int, notice: Notice) -> None:
        """Many rows meet the same trouble, so one notice now and then is enough."""
        if notice.warning:
            self._show_warning(id, notice.text)
        elif (now := time.monotonic()) > self._last_heard + _LINE_SECONDS:
            self._last_heard = now
            self.say(f"row {one_line(str(id), 80)}: {notice.text}")

    def name_other_models(self, writer: ResultWriter, wanted: list[str] | None) -> None:
        """Warn of the finished rows that the wanted models did not make."""
        if not wanted:
            return
        now = _listed(wanted)
        for models, number in writer.state.rows_by_models():
            if models is None:
                maker = f"a model that an earlier release did not record, perhaps not by {now}"
            elif not set(models) <= set(wanted):
                maker = f"{_listed(models)}, not by {now}"
            else:
                continue
            rows = count(number, "finished row")
            self._emit(Notice(f"keeping {rows} made by {maker}; to redo them, choose another OUT"))

    async def follow(self, writer: ResultWriter) -> None:
        writer.on_end = self._show_ending
        self._started, self._to_do = time.monotonic(), writer.counts[None]
        has_bar = is_terminal(STDERR)
        if earlier := writer.counts.total() - self._to_do:
            self.say(f"skipping {count(earlier, 'finished row')}")
        told_left, told_at = None, self._started
        while True:
            await asyncio.sleep(_BAR_SECONDS if has_bar else _LINE_SECONDS)
            total, left, rate = writer.counts.total(), writer.counts[None], self._rate(writer)
            time_left = rate and f"{timedelta(seconds=round(left / rate))} left"
            facts = [f"{total - left:,} of {total:,}", *self._facts(writer)]
            if has_bar:  # which has the time left
                self._emit(Progress(" · ".join(facts), 1 - left / max(1, self._to_do)))
            elif left != told_left or time.monotonic() > told_at + _IDLE_SECONDS:
                told_left, told_at = left, time.monotonic()
                self.say(" · ".join(filter(None, [*facts, time_left or ""])))

    def sum_up(self, writer: ResultWriter, out: str) -> None:
        facts = [f"{writer.counts[OK]:,} ok", *self._facts(writer)]
        if writer.counts[None]:
            facts.append(f"{writer.counts[None]:,} to do")
        if warnings := writer.state.count_warnings():
            facts.append(count(warnings, "warning"))
        made = writer.state.rows_by_models()
        names = dict.fromkeys(name for models, _ in made for name in models or ())
        if names and all(models is not None for models, _ in made):
            facts.append(f"by {', '.join(names)}")
        if warnings > len(self._warned):  # `-q` shows no closing line
            self._emit(Notice(f"{out} holds {count(warnings, 'warning')}, under `warnings`"))
        self.say(f"{out}: {' · '.join(facts)}")
        if self.failed(writer):
            self.say("to run the failed rows again, add --retry-failed")

    def failed(self, writer: ResultWriter) -> int:
        return writer.counts.total() - writer.counts[None] - writer.counts[OK]

    def _rate(self, writer: ResultWriter) -> float:
        return (self._to_do - writer.counts[None]) / (time.monotonic() - self._started)

    def _facts(self, writer: ResultWriter) -> list[str]:
        spent, failed, rate = writer.state.record.spent, self.failed(writer), self._rate(writer)
        pace = f"{rate:.1f} rows/s" if rate >= 1 else f"{rate * 60:.1f} rows/min"
        tokens = count(spent.input_tokens + spent.output_tokens, "token")
        cost = tokens if spent.cost is None else f"${spent.cost:.4f}"
        facts = [f"{failed:,} failed"] if failed else []
        if rate > 0:
            facts.append(pace)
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

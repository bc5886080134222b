"""`mentals memory sleep` runs prompts/sleep.gen once for each cluster of old items."""

import asyncio
from contextlib import aclosing
from pathlib import Path

from mentals.base.errors import EndpointError, LimitError, MentalsError
from mentals.base.text import count
from mentals.cli.terminal.stopping import until_stopped
from mentals.core.events import Notice, Progress
from mentals.memory.sleep import OFTEN, Sleep, as_input
from mentals.memory.store import Store
from mentals.models.pool import ModelPool
from mentals.run.loader import load_program
from mentals.run.session import Session
from mentals.run.spec import RunSpec

_AGENT = Path(__file__).parents[2] / "prompts" / "sleep.gen"
_FAILURES_IN_A_ROW = 3


def merge_clusters(store: Store, name: str, days: int) -> None:
    """Store each summary as it comes, so that a sleep that stops early loses no work."""
    sleep = Sleep(store, name, days)
    if not sleep.clusters:
        idle = f"older than {count(days, 'day')} and recalled fewer than {OFTEN} times"
        store.say(f"{name}: nothing to merge among the items {idle}")
        return
    merged: list[int] = []
    error = asyncio.run(until_stopped(_merge(store, sleep, merged)))
    store.emit(Progress(""))
    store.say(f"{name}: merged {count(sum(merged), 'item')} into {len(merged):,}")
    if error:
        raise error


async def _merge(store: Store, sleep: Sleep, merged: list[int]) -> MentalsError | None:
    """Merge the clusters, and return the last failure. One failure does not stop the rest."""
    program = load_program(_AGENT)
    failure, in_a_row = None, 0
    async with aclosing(ModelPool(store.config)) as models:
        for done, cluster in enumerate(sleep.clusters):
            store.emit(Progress("merging", done / len(sleep.clusters)))
            session = Session(RunSpec(program, store.config, Path()), models, store.emit)
            try:
                summary = await _summary(session, as_input(cluster))
            except (EndpointError, LimitError) as error:
                failure, in_a_row = error, in_a_row + 1
                if in_a_row == _FAILURES_IN_A_ROW:
                    break
                store.emit(Notice(f"a cluster stays as it is: {error.message}"))
                continue
            in_a_row = 0
            if not summary:
                store.emit(Notice("a cluster stays as it is: its summary was empty"))
            elif sleep.merge(cluster, summary):
                merged.append(len(cluster))
    return failure


async def _summary(session: Session, text: str) -> str:
    """Return a complete summary, or raise LimitError. It hides its originals from searches."""
    summary = await session.run(text)
    if session.warnings:  # each tells of text that was dropped, on its way in or out
        raise LimitError("its summary may be incomplete")
    return summary.strip()

"""The model's part in a sleep: one run of prompts/sleep.gen for each cluster."""

import asyncio
from contextlib import aclosing
from pathlib import Path

from mentals.cli.launch import until_stopped
from mentals.core.events import Notice, Progress
from mentals.errors import MentalsError
from mentals.loader import load_program
from mentals.memory.sleep import OFTEN, Sleep, as_input
from mentals.memory.store import Store
from mentals.models.pool import ModelPool
from mentals.session import Session
from mentals.text import count

_AGENT = Path(__file__).parents[1] / "prompts" / "sleep.gen"


def merge_clusters(store: Store, name: str, days: int) -> None:
    """Each summary is stored as it comes, so a sleep that stops early loses no work."""
    sleep, program = Sleep(store, name, days), load_program(_AGENT)
    merged: list[int] = []

    async def summarise(models: ModelPool, text: str) -> str:
        async def read_input() -> str:
            return text

        session = Session(program, store.config, models, Path(), store.emit)
        return (await session.run(read_input, {})).strip()

    async def merge() -> None:
        async with aclosing(ModelPool(store.config)) as models:
            for done, cluster in enumerate(sleep.clusters):
                store.emit(Progress("merging", done / len(sleep.clusters)))
                if not (summary := await summarise(models, as_input(cluster))):
                    store.emit(Notice("a cluster stays as it is, since its summary was empty"))
                elif sleep.merge(cluster, summary):
                    merged.append(len(cluster))

    if not sleep.clusters:
        idle = f"older than {count(days, 'day')} and recalled fewer than {OFTEN} times"
        return store.say(f"{name}: nothing to merge among the items {idle}")
    ending = asyncio.run(until_stopped(merge()))
    store.emit(Progress(""))
    store.say(f"{name}: merged {count(sum(merged), 'item')} into {len(merged):,}")
    if isinstance(ending, MentalsError):
        raise ending
    return None

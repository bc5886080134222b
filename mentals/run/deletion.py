"""These functions delete runs, with every other copy of their text that mentals has made."""

from collections.abc import Collection, Iterable
from contextlib import closing

from mentals.base.errors import MentalsError
from mentals.base.folders import state_folder
from mentals.base.text import well_formed
from mentals.config.load import Config
from mentals.core.events import Emit, Notice
from mentals.journal import runs
from mentals.models.local.cache import clear_prompt_cache
from mentals.run import threads


def delete_runs(locations: Iterable[runs.JournalLocation]) -> None:
    """Delete these journals, and what a local model has kept of its prompts.

    The cache does not know which run a prompt was of, so all of it goes.
    """
    for location in locations:
        runs.delete(location)
    clear_prompt_cache()


def delete_thread_and_runs(name: str, config: Config, emit: Emit) -> None:
    with threads.locked_thread(name):
        own_runs = [run for run in runs.stored() if runs.thread_of(run) == well_formed(name)]
        if not own_runs:  # a thread whose runs have all failed has only their journals
            threads.path_of_stored(name)
        delete_runs(own_runs)
        thread_id = threads.delete_thread(name) if threads.is_stored(name) else None
    delete_note_indexes(config, emit, [run.name for run in own_runs], thread_id)


def delete_memory_scope(config: Config, scope: str) -> None:
    """Delete the collections that only one private conversation could recall."""
    if _has_store(config):
        from mentals.memory.store import Store

        with closing(Store(config, lambda event: None, scope)) as store:
            for name in store.names():
                store.delete(name)


def _has_store(config: Config) -> bool:
    return config.vdb.names_a_server() or (state_folder() / "memory.sqlite").exists()


def delete_note_indexes(
    config: Config, emit: Emit, run_ids: Collection[str], thread_id: str | None = None
) -> None:
    """Remove a thread's notes from the memory's store, and those that killed runs left there."""
    if not _has_store(config):
        return
    from mentals.memory.notes import remove_index
    from mentals.memory.store import Store

    with closing(Store(config, emit)) as store:
        try:
            for name in store.names("run"):
                if name.partition("-")[0] in run_ids:
                    remove_index(store, "run", name)
            if thread_id:
                remove_index(store, "thread", thread_id)
        except MentalsError as error:
            emit(Notice(f"the index of the notes is left: {error.message}"))

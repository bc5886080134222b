"""This module stores the tasks under MENTALS_HOME, in one SQLite file and a folder for each."""

import json
import os
import shutil
import sqlite3
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

import msgspec

from mentals.base.errors import newer_format
from mentals.base.folders import ensure_state_folder
from mentals.base.storage import locked, storage_errors
from mentals.run.threads import Thread, as_json, parse
from mentals.server.errors import NotFound, TaskRunning
from mentals.server.tasks import Task

VERSION = 2
# The script also upgrades the first version, which lacks only the table `dialogues`.
_TABLES = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS tasks (
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    agent TEXT NOT NULL,
    is_open INTEGER NOT NULL DEFAULT 0,
    mark TEXT,
    owed TEXT,
    record TEXT NOT NULL,
    thread TEXT
);
CREATE INDEX IF NOT EXISTS by_agent ON tasks (agent, is_open);
CREATE INDEX IF NOT EXISTS by_mark ON tasks (mark);
CREATE INDEX IF NOT EXISTS by_owed ON tasks (owed);
CREATE TABLE IF NOT EXISTS dialogues (  -- each point that a task's chat has passed through
    digest TEXT NOT NULL,
    task TEXT NOT NULL,
    PRIMARY KEY (digest, task)
);
CREATE INDEX IF NOT EXISTS by_task ON dialogues (task);
PRAGMA user_version = {VERSION};
COMMIT;
"""
_SERVED = "agent IN (SELECT value FROM json_each(?))"
_MAX_CANDIDATES = 200  # of the chats with the same words, the newest are compared


def _as_text(task: Task) -> str:
    return msgspec.json.encode(task).decode()


def _has_words(record: str, words: str) -> bool:
    task = msgspec.json.decode(record, type=Task)
    texts = [task.agent_name, task.input or "", *task.variables.values()]
    for step in task.steps:
        texts += [step.input or "", *step.attached, *(step.result.texts() if step.result else ())]
    said = "\n".join(texts).casefold()
    return all(word in said for word in words.casefold().split())


class TaskStore:
    """Reads and writes the tasks of the given agents. Several servers may share the file."""

    def __init__(self, agents: Collection[str], left_out: Collection[str]) -> None:
        """The tasks of agents that are `left_out` can be read and deleted, and never run."""
        self._agents, self._left_out = json.dumps([*agents, *left_out]), left_out
        self._home = ensure_state_folder("tasks")
        self._path = self._home / "tasks.sqlite"
        with self._storage_errors():
            self._database = sqlite3.connect(self._path, isolation_level=None)
            self._database.create_function("has_words", 2, _has_words, deterministic=True)
            if (version := self._run("PRAGMA user_version")[0][0]) > VERSION:
                raise newer_format(self._path, version, VERSION)
            self._run("PRAGMA journal_mode = WAL")
            self._run("PRAGMA secure_delete = ON")
            if version < VERSION:
                self._database.executescript(_TABLES)

    def folder(self, task: Task) -> Path:
        return self._home / task.id / "work"

    def add(self, task: Task) -> None:
        with self._storage_errors():
            self.folder(task).mkdir(parents=True)
        sql = "INSERT INTO tasks (id, agent, record) VALUES (?, ?, ?)"
        self._run(sql, task.id, task.agent, _as_text(task))

    def get(self, id: str) -> Task:
        if found := self._select("id = ?", id):
            return found[0]
        raise NotFound("there is no task with that id")

    def page(
        self,
        offset: int,
        limit: int,
        newest_first: bool = False,
        agent: str | None = None,
        words: str = "",
    ) -> tuple[list[Task], int]:
        """Return one page of the tasks that hold all the words, and how many there are in all."""
        which = "agent = coalesce(?, agent) AND (? = '' OR has_words(record, ?))"
        values, order = (self._agents, agent, words, words), "DESC" if newest_first else "ASC"
        sql = f"SELECT number FROM tasks WHERE {_SERVED} AND {which}"
        ((total,),) = self._run(f"SELECT count(*) FROM ({sql})", *values)
        page = f"number IN ({sql} ORDER BY number {order} LIMIT ? OFFSET ?) ORDER BY number {order}"
        return self._select(page, *values, limit, offset), total

    def running(self, besides: Collection[str]) -> list[Task]:
        others = "id NOT IN (SELECT value FROM json_each(?))"
        tasks = self._select(f"is_open AND {others}", json.dumps(list(besides)))
        return [task for task in tasks if task.agent not in self._left_out]

    def with_chat_digest(self, digest: str) -> Task | None:
        """Return the newest idle task whose chat is at this point."""
        found = self._select("mark = ? AND NOT is_open ORDER BY number DESC LIMIT 1", digest)
        return next(iter(found), None)

    def with_unanswered(self, digest: str) -> list[Task]:
        """Return the tasks that still owe a reply to this chat request, the newest first."""
        return self._select("owed = ? ORDER BY number DESC", digest)

    def with_dialogue(self, digest: str) -> list[Task]:
        """Return the tasks whose chat is or once was at this point, the newest first."""
        passed = "id IN (SELECT task FROM dialogues WHERE digest = ?)"
        return self._select(f"{passed} ORDER BY number DESC LIMIT ?", digest, _MAX_CANDIDATES)

    @contextmanager
    def transaction(self, id: str, thread: Thread | None = None) -> Iterator[Task]:
        """Yield the task, and store all changes to it or none. Nothing may be awaited within."""
        self._run("BEGIN IMMEDIATE")
        try:
            yield (task := self.get(id))
            self._run(
                "UPDATE tasks SET record = ?, is_open = ?, mark = ?, owed = ?, "
                "thread = coalesce(?, thread) WHERE id = ?",
                *(_as_text(task), task.status == "running", task.chat_digest, task.unanswered),
                *(thread and as_json(thread.record), id),
            )
            if task.steps:
                for digest in filter(None, [task.steps[-1].dialogue, task.dialogue_digest]):
                    self._run("INSERT OR IGNORE INTO dialogues VALUES (?, ?)", digest, id)
            self._run("COMMIT")
        finally:
            self._database.rollback()

    def thread(self, task: Task) -> Thread:
        """Return the contexts and notes that the task's finished runs have left."""
        thread = Thread()
        if stored := self._run("SELECT thread FROM tasks WHERE id = ?", task.id)[0][0]:
            thread.record = parse(stored, f"the task {task.id}")
        return thread

    def lock(self, task: Task) -> AbstractContextManager[None]:
        """Lock the task for one step, against other servers too."""
        with self._storage_errors():
            self.folder(task).mkdir(parents=True, exist_ok=True)
        busy = TaskRunning("the task is running", "wait for its step, or stop it")
        return locked(self.folder(task).with_name("lock"), busy)

    def delete(self, task: Task) -> None:
        """Delete the task's record, and its earlier versions in the write-ahead log."""
        self._run("DELETE FROM dialogues WHERE task = ?", task.id)
        self._run("DELETE FROM tasks WHERE id = ?", task.id)
        self._run("PRAGMA wal_checkpoint(TRUNCATE)")

    def delete_folder(self, task: Task) -> None:
        with self._storage_errors():
            for parent, names, _ in os.walk(self._home / task.id):
                for inner in (Path(parent, name) for name in names):
                    if not inner.is_symlink():
                        inner.chmod(0o700)  # its agent may have made it read-only
            shutil.rmtree(self._home / task.id)

    def close(self) -> None:
        self._database.close()

    def _select(self, condition: str, *values: object) -> list[Task]:
        sql = f"SELECT record FROM tasks WHERE {_SERVED} AND {condition}"
        rows = self._run(sql, self._agents, *values)
        with self._storage_errors():
            return [msgspec.json.decode(record, type=Task) for (record,) in rows]

    def _run(self, sql: str, *values: object) -> list[Any]:
        with self._storage_errors():
            return self._database.execute(sql, values).fetchall()

    def _storage_errors(self) -> AbstractContextManager[None]:
        return storage_errors(f"the tasks in {self._home}", in_home=True)

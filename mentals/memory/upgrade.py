"""This module brings a store of an earlier version up to date."""

from mentals.memory.rows import Rows
from mentals.memory.stores.database import VERSION, CollectionInfo, Database


def upgrade(database: Database) -> None:
    """Index the originals of summaries, which version 1 left out of every search."""
    if database.run("SELECT version FROM format") == [(VERSION,)]:
        return
    with database.writing():
        # Of several processes, only the first finds a row to change.
        if not database.run(f"UPDATE format SET version = {VERSION} WHERE version = 1 RETURNING 1"):
            return
        for row in database.run(f"SELECT {', '.join(CollectionInfo._fields)} FROM collections"):
            rows = Rows(database, CollectionInfo(*row))
            rows.index(rows.where("archived_in > 0"))
            sql = "UPDATE collections SET items = ?, length = ? WHERE id = ?"
            database.run(sql, rows.info.items, rows.info.length, rows.info.id)

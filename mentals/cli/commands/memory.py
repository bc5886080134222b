"""`mentals memory` manages collections. Its imports are late, so that a run pays for none."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mentals.base.errors import UsageError
from mentals.base.text import count
from mentals.cli import options
from mentals.cli.argv import prints_own_json
from mentals.cli.render.report import show_config_notices, show_error
from mentals.cli.terminal.streams import STDOUT, write_stdout, write_table

if TYPE_CHECKING:
    from mentals.memory.store import Store

_MOST_HITS = 1000


@prints_own_json
@click.group(cls=click.Group, **options.with_help())
def memory() -> None:
    """Fill, search and look after collections: the long-term memory."""


def _command(name: str, *own: click.Option) -> Callable[[Callable[..., Any]], click.Command]:
    shared = options.quiet_option(), options.config_option()
    return memory.command(name, **options.with_help(*own, *shared))


@contextmanager
def _open_store(config: Path | None, quiet: bool, **settings: object) -> Iterator["Store"]:
    from mentals.cli.render.progress import progress_display
    from mentals.config.load import load_config
    from mentals.memory.store import Store

    loaded = load_config(settings, config, None, options.working_folder())
    show_config_notices(loaded, quiet)
    with progress_display(quiet) as emit, closing(Store(loaded, emit)) as store:
        yield store


@_command("add")
@click.argument("collection")
@click.argument("paths", nargs=-1, required=True, type=options.PATH, metavar="PATH...")
def add(collection: str, paths: Sequence[str], **given: Any) -> int:
    """Add texts, documents, tables and JSON Lines files, and folders of them.

    A changed file replaces its old text, and a file that has left its folder is forgotten.
    """
    from mentals.core.events import Notice
    from mentals.memory.adding import FileAdder

    if "" in paths:
        raise UsageError("a path is empty", "for the current folder, write .")
    with _open_store(**given) as store:
        adding = FileAdder(store, collection, show_error)
        adding.add([Path(path) for path in paths])
        tally = (f"{count(number, 'file')} {what}" for what, number in adding.tally.items())
        store.say(f"{collection}: {', '.join(tally) or 'no files were found'}")
        if given["quiet"] and adding.tally["skipped"]:
            skipped = count(adding.tally["skipped"], "file")
            store.emit(Notice(f"skipped {skipped} of other kinds, which -q does not name"))
    return UsageError.exit_code if adding.tally["unreadable"] else 0


@_command("search", options.json_option("Print JSON on a terminal too."))
@click.argument("collection")
@click.argument("query", nargs=-1, required=True)
@click.option(
    "-k",
    "most",
    type=click.IntRange(1, _MOST_HITS),
    default=10,
    metavar="N",
    help="Give N hits (default 10).",
)
def search(collection: str, query: Sequence[str], most: int, as_json: bool, **given: Any) -> None:
    """Print the best hits as a JSON array.

    With `-` as the query, read one query a line from stdin, and print one array a line.
    """
    from mentals.cli.render.search_hits import show_hits
    from mentals.cli.terminal.stdin import read_lines
    from mentals.memory.search import search

    with _open_store(**given) as store:
        search(store, collection, "", most)  # a wrong name is an error before any query comes
        for text in read_lines("-") if query == ("-",) else [" ".join(query)]:
            show_hits(search(store, collection, text, most), as_json or not os.isatty(STDOUT))


@_command("list", options.json_option())
@click.argument("collection", required=False)
def list_collections(collection: str | None, as_json: bool, **given: Any) -> None:
    """List the collections, or the files in one."""
    with _open_store(**given) as store:
        if collection is None:
            rows = store.describe_collections()
        else:
            rows = store.describe_files(collection)
    write_table(rows, as_json)


@_command("forget")
@click.argument("collection")
@click.argument("paths", nargs=-1, type=options.PATH, metavar="[PATH]...")
@click.option("--id", "ids", multiple=True, help="The item with this `id`, in PATH if given.")
@click.option("--number", "numbers", multiple=True, type=int, help="The item with this `number`.")
@click.option("--all", "whole", is_flag=True, help="The whole collection.")
def forget(
    collection: str,
    paths: Sequence[str],
    ids: Sequence[str],
    numbers: Sequence[int],
    whole: bool,
    **given: Any,
) -> None:
    """Forget files, folders, a `source`, single items, or the whole collection."""
    from mentals.memory import editing

    if whole == bool(paths or ids or numbers):
        hint = "give a PATH, --id or --number; or --all alone, for the whole collection"
        raise UsageError(f"say what to forget of `{collection}`", hint)
    with _open_store(**given) as store:
        if whole:
            store.delete(collection)
            store.say(f"forgot the collection {collection}")
        else:
            forgotten = editing.forget(store, collection, paths, ids, numbers)
            store.say(f"{collection}: forgot {count(forgotten, 'item')}")


@_command("export")
@click.argument("collection")
@click.argument("file", default="-", type=options.PATH)
def export(collection: str, file: str, **given: Any) -> None:
    """Write all of a collection to FILE, or to stdout."""
    from boltons.fileutils import atomic_save

    from mentals.memory.transfer import export_collection, may_be_overwritten

    with _open_store(**given) as store, closing(export_collection(store, collection)) as lines:
        if file == "-":
            for line in lines:
                write_stdout(line)
            return
        if os.path.exists(file) and not os.path.isfile(file):
            raise UsageError(f"cannot write {file}: it is not a regular file", "for stdout, use -")
        try:
            if os.path.exists(file) and not may_be_overwritten(Path(file)):
                message = f"{file} is not an export, and would be overwritten"
                raise UsageError(message, "name another file, or remove that one first")
            part = f".mentals-{os.urandom(8).hex()}"
            with atomic_save(os.path.realpath(file), part_file=part, file_perms=0o600) as saved:
                saved.writelines(f"{line}\n".encode() for line in lines)
        except OSError as error:
            raise UsageError(f"cannot write {file}: {error.strerror}") from None


@_command("import")
@click.argument("collection")
@click.argument("file", default="-", type=options.PATH)
def import_(collection: str, file: str, **given: Any) -> None:
    """Make a collection from an export in FILE, or on stdin."""
    from mentals.cli.terminal.stdin import read_lines
    from mentals.memory.transfer import import_collection

    with _open_store(**given) as store:
        origin = "stdin" if file == "-" else file
        imported = import_collection(store, collection, read_lines(file, errors="strict"), origin)
        store.say(f"{collection}: imported {count(imported, 'item')}")


@_command("reembed")
@click.argument("collection")
def reembed(collection: str, **given: Any) -> None:
    """Make a collection's vectors anew, with the embedder in force."""
    from mentals.memory import editing

    with _open_store(**given) as store:
        items = count(editing.reembed(store, collection), "item")
        store.say(f"{collection}: {items}, with the embedder {store.embedder.name}")


@_command("sleep", *map(options.setting_option, ["model", "endpoint", "protocol"]))
@click.argument("collection")
@click.option(
    "--older-than",
    "days",
    type=click.IntRange(0, 100_000),
    default=30,
    metavar="DAYS",
    help="Leave newer items alone (default 30).",
)
@click.option("--undo", is_flag=True, help="Bring back the originals of the latest sleep.")
def sleep(collection: str, days: int, undo: bool, **given: Any) -> None:
    """Have the model merge old, seldom recalled items into summaries."""
    from mentals.cli.runners.sleep import merge_clusters
    from mentals.memory.sleep import undo_sleep

    with _open_store(**given) as store:
        if undo:
            store.say(f"{collection}: {count(undo_sleep(store, collection), 'item')} came back")
        else:
            merge_clusters(store, collection, days)

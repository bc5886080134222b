"""These functions read and write a script's files, through the tools of the instruction."""

from typing import TYPE_CHECKING, Any

from mentals.planner.library.formats import (
    PLAN_TABLE_SEPARATORS,
    plan_first_lines,
    plan_further_rows,
    plan_has_rows,
    plan_suffix,
    plan_whole_file,
    plan_with_line_end,
)
from mentals.planner.library.parsing import plan_entry, plan_parse
from mentals.planner.library.texts import plan_lines, plan_text

if TYPE_CHECKING:  # a flow is given these
    append_file: Any
    list_files: Any
    read_file: Any
    write_file: Any

plan_layouts: dict[str, Any] = {}  # by path: the arguments for `plan_parse`
plan_folders: dict[str, str] = {}  # by path: the suffix of the files that have its layout
plan_to_replace: list[str] = []  # these files lose their old text at the first line that is added
plan_headers: dict[str, str] = {}  # these files start with that line, whatever the script writes
plan_written: dict[str, str] = {}  # the text of each file that the script has written whole
plan_tools: list[str] = []  # those that the instruction has
plan_edits: dict[str, set[Any]] = {}  # by path: each old and new text since it was last written
_plan_paths: dict[str, set[str]] = {}  # of the files that were loaded or found, by their names
_plan_loaded: dict[str, Any] = {}  # by path: the text and its layout
_plan_starts: dict[str, str] = {}  # the first lines of each table that rows were added to
_plan_held: dict[str, list[str]] = {}  # lines that are yet to be added to a file by rewriting it
_PLAN_KINDS = {".json": "json", ".jsonl": "records", ".csv": "table", ".tsv": "table"}


def plan_note_path(path: str) -> None:
    _plan_paths.setdefault(path.rpartition("/")[2], set()).add(path)


def plan_path(file: Any) -> str:
    """Return the path for a file of a folder, which a script may give by its entry or its name."""
    name = plan_text(file["path"] if isinstance(file, dict) else file)
    paths = sorted(_plan_paths.get(name, [name]))
    if len(paths) > 1:
        raise ValueError(f"{name} may be {paths[0]} or {paths[1]}")
    return paths[0]


def plan_load(path: str) -> Any:
    plan_flush()
    suffix = plan_suffix(path)
    usual = [_PLAN_KINDS.get(suffix, "lines"), PLAN_TABLE_SEPARATORS.get(suffix, "")]
    alike = plan_layouts.get(f"{path[: path.rfind('/') + 1]}NAME{suffix}", usual)
    layout = plan_layouts.get(path.rstrip("/"), alike)
    if path.rstrip("/") not in plan_folders:
        _plan_loaded[path] = (read_file(path), layout)
        return plan_parse(_plan_loaded[path][0], *layout)
    entries = []
    for file in plan_list_files(path):
        if layout[0] == "names":
            entries.append(plan_entry(file, "", layout))
        else:
            is_alike = plan_suffix(file) == plan_folders[path.rstrip("/")]
            _plan_loaded[file] = (read_file(file), layout if is_alike else ["lines", ""])
            entries.append(plan_entry(file, *_plan_loaded[file]))
        plan_note_path(file)
    return entries


def plan_list_files(path: str) -> list[str]:
    return [file for file in list_files(path).splitlines() if not plan_is_hidden(file, path)]


def plan_is_hidden(file: str, folder: str) -> bool:
    """Tell whether a file, or a folder on the way down to it, starts with a dot."""
    return any(it[:1] == "." and it not in folder.split("/") for it in file.split("/"))


def plan_read_file(path: str) -> Any:
    plan_flush()
    return read_file(path).removesuffix("\n")


def plan_exists(name: Any) -> bool:
    plan_flush()
    return plan_text_if_there(plan_text(name)) is not None


def plan_text_if_there(path: str) -> Any:
    """Return the text of a file, or None if there is no such file."""
    try:
        return read_file(path)
    except RuntimeError as error:
        if "No such file" not in str(error):
            raise
        return None


def plan_write_file(name: Any, content: Any) -> None:
    path = plan_text(name)
    if path in _plan_held:  # so that a dry run sees whether those lines are lost
        plan_flush()
    text = plan_with_line_end(
        plan_whole_file(path, content, *_plan_loaded.get(path, ("", ["", ""])))
    )
    if path in plan_headers and not text.startswith(plan_headers[path] + "\n"):
        text = plan_headers[path] + "\n" + text
    write_file(path, text)
    plan_written[path] = text
    plan_edits.pop(path, None)
    _plan_starts.pop(path, None)
    if path in plan_to_replace:
        plan_to_replace.remove(path)


def plan_append_file(name: Any, content: Any) -> None:
    path = plan_text(name)
    text = _plan_addition(path, content)
    if path in plan_to_replace:
        plan_write_file(path, text)
    else:
        append_file(path, text)
        plan_written.pop(path, None)
        plan_edits.pop(path, None)


def plan_append_by_writing(name: Any, content: Any) -> None:
    """Append without `append_file`. The lines are held until something could read the file."""
    path = plan_text(name)
    text = _plan_addition(path, content)
    _plan_held.setdefault(path, []).append(text)


def plan_write_by_appending(name: Any, content: Any) -> None:
    """Write without `write_file`, which works if the new text goes on from the old one."""
    path = plan_text(name)
    old, new = (
        plan_with_line_end(plan_text_if_there(path) or ""),
        plan_with_line_end(plan_lines(content)),
    )
    if not new.startswith(old):
        raise PermissionError(f"{path} can only be added to")
    if new != old:
        plan_append_file(path, new.removeprefix(old))


def _plan_addition(path: str, content: Any) -> str:
    """Return the lines to add. Rows follow the separator and the columns that a table has."""
    if plan_suffix(path) not in PLAN_TABLE_SEPARATORS or not plan_has_rows(content):
        return plan_with_line_end(plan_lines(content))
    if path not in _plan_starts:
        old = plan_headers.get(path, "") if path in plan_to_replace else plan_text_if_there(path)
        _plan_starts[path] = plan_first_lines(
            plan_with_line_end(old or "") + "".join(_plan_held.get(path, []))
        )
    text = plan_with_line_end(plan_further_rows(path, content, _plan_starts[path]))
    _plan_starts[path] = _plan_starts[path] or plan_first_lines(text)
    return text


def plan_flush() -> None:
    for path in list(_plan_held):
        if path in plan_to_replace:
            old = ""
        elif path in plan_written:
            old = plan_written[path]
        else:
            old = plan_with_line_end(plan_text_if_there(path) or "")
        plan_write_file(path, old + "".join(_plan_held.pop(path)))


def plan_forget_files() -> None:
    """Prepare for a command or a helper, which may read or change any file."""
    plan_flush()
    # A script that cannot read a file again has only the text that it wrote.
    if "read_file" in plan_tools:
        plan_written.clear()
    plan_edits.clear()
    _plan_starts.clear()


def plan_finish(answer: Any, always_written: list[str]) -> Any:
    """Empty each file that was to be replaced and got no line, and pass the answer on."""
    plan_flush()
    for path in always_written:
        if path in plan_to_replace:
            plan_write_file(path, "")
    return answer

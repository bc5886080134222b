"""These functions are a script's actions. Each calls the tools of the instruction, or `ask`."""

import json
import re
from typing import TYPE_CHECKING, Any

from mentals.planner.library.parsing import plan_entry, plan_parse
from mentals.planner.library.values import plan_csv, plan_is_word, plan_lines, plan_text, plan_value

if TYPE_CHECKING:  # a flow is given these
    ask: Any
    append_file: Any
    edit_file: Any
    execute_bash_command: Any
    fail: Any
    list_files: Any
    read_file: Any
    search_files: Any
    send_message: Any
    user_input: Any
    write_file: Any

plan_layouts: dict[str, Any] = {}  # by path: the arguments for `plan_parse`
plan_folders: dict[str, str] = {}  # by path: the suffix of the files that have its layout
plan_to_replace: list[str] = []  # these files lose their old text at the first line that is added
plan_headers: dict[str, str] = {}  # these files start with that line, whatever the script writes
_plan_paths: dict[str, str] = {}  # of the files in loaded folders, by their names
_plan_written: dict[str, str] = {}  # the text of each file that the script has written
_plan_held: dict[str, list[str]] = {}  # lines that are yet to be added to a file by rewriting it
_plan_edits: set[tuple[str, str, str]] = set()  # each path, old text and new text
_PLAN_KINDS = {".json": "json", ".jsonl": "records", ".csv": "table", ".tsv": "table"}


class PlanResult:
    """The result of a command."""

    def __init__(self, ok: bool, output: str) -> None:
        self.ok = ok
        self.output = plan_value(output)


def plan_load(name: Any) -> Any:
    plan_flush()
    path = plan_text(name)
    path = _plan_paths.get(path, path)
    suffix = _plan_suffix(path)
    usual = [_PLAN_KINDS.get(suffix, "lines"), "\t" if suffix == ".tsv" else ","]
    alike = plan_layouts.get(f"{path.rpartition('/')[0]}/NAME{suffix}", usual)
    layout = plan_layouts.get(path.rstrip("/"), alike)
    if path.rstrip("/") not in plan_folders:
        return plan_parse(read_file(path), *layout)
    entries = []
    for file in plan_list_files(path):
        if layout[0] == "names":
            entries.append(plan_entry(file, "", layout))
        else:
            is_alike = _plan_suffix(file) == plan_folders[path.rstrip("/")]
            entries.append(plan_entry(file, read_file(file), layout if is_alike else ["lines", ""]))
        _plan_paths[entries[-1]["file_name"]] = file
    return entries


def plan_list_files(path: str) -> list[str]:
    files = list_files(path).splitlines()
    return [file for file in files if not file.rpartition("/")[2].startswith(".")]


def _plan_suffix(path: str) -> str:
    name = path.rpartition("/")[2]
    return "." + name.rpartition(".")[2].lower() if "." in name else ""


def plan_read_file(name: Any) -> Any:
    """The name may also be the entry of a loaded folder."""
    plan_flush()
    path = plan_text(name["path"] if isinstance(name, dict) else name)
    return read_file(_plan_paths.get(path, path)).removesuffix("\n")


def plan_search_files(text: Any, folder: Any, ignores_case: bool) -> list[dict[str, Any]]:
    """Return each file that has the text as it is spelled, with the lines that have it."""
    plan_flush()
    words = plan_text(text)
    escaped = "".join(["\\" + it if it in "\\.^$*+?()[]{}|" else it for it in words])
    paths = {}
    for match in search_files("(?i)" * ignores_case + escaped, plan_text(folder)).splitlines():
        start = re.match(r"(.+?):[0-9]+:", match)
        if not start:
            raise ValueError(f"the search has too many results: {match[:80]}")
        paths[start.group(1)] = True
    files = []
    for path in paths:
        lines = read_file(path).splitlines()
        found = [
            it for it in lines if words in it or (ignores_case and words.lower() in it.lower())
        ]
        files.append({"path": path, "file_name": path.rpartition("/")[2], "lines": found})
    return files


def plan_edit_file(name: Any, old: Any, new: Any, is_everywhere: bool) -> None:
    """A script may make one edit again for each line that has the old text."""
    plan_flush()
    path = plan_text(name["path"] if isinstance(name, dict) else name)
    path, old, new = _plan_paths.get(path, path), plan_text(old), plan_text(new)
    if old != new and (path, old, new) not in _plan_edits:
        edit_file(path, old, new, is_everywhere)
        _plan_edits.add((path, old, new))
        _plan_written.pop(path, None)


def plan_exists(name: Any) -> bool:
    plan_flush()
    return _plan_is_there(plan_text(name))


def _plan_is_there(path: str) -> bool:
    try:
        read_file(path)
    except RuntimeError as error:
        if "No such file" not in str(error):
            raise
        return False
    return True


def _plan_file_text(path: str, content: Any) -> str:
    """Return a value in the format that the file's suffix calls for, with a line end."""
    suffix, is_a_list = _plan_suffix(path), isinstance(content, list)
    if suffix == ".json" and (is_a_list or isinstance(content, dict)):
        text = json.dumps(content, ensure_ascii=False)
    elif suffix == ".csv" and is_a_list:
        text = plan_csv(content)
    else:
        text = plan_lines(content)
    return text if text == "" or text.endswith("\n") else text + "\n"


def plan_write_file(name: Any, content: Any) -> None:
    path = plan_text(name)
    if path in _plan_held:  # so that a dry run sees whether those lines are lost
        plan_flush()
    text = _plan_file_text(path, content)
    if path in plan_headers and not text.startswith(plan_headers[path] + "\n"):
        text = plan_headers[path] + "\n" + text
    write_file(path, text)
    _plan_written[path] = text
    if path in plan_to_replace:
        plan_to_replace.remove(path)


def plan_append_file(name: Any, content: Any) -> None:
    path = plan_text(name)
    if path in plan_to_replace:
        plan_write_file(path, content)
    else:
        append_file(path, _plan_file_text(path, content))


def plan_append_by_writing(name: Any, content: Any) -> None:
    """Append without `append_file`. The lines are held until something could read the file."""
    path = plan_text(name)
    _plan_held.setdefault(path, []).append(_plan_file_text(path, content))


def plan_flush() -> None:
    for path in list(_plan_held):
        if path in plan_to_replace:
            old = ""
        elif path in _plan_written:
            old = _plan_written[path]
        else:
            old = _plan_file_text(path, read_file(path)) if _plan_is_there(path) else ""
        plan_write_file(path, old + "".join(_plan_held.pop(path)))


def plan_send_message(message: Any) -> None:
    send_message(plan_lines(message))


def plan_user_input(question: Any) -> Any:
    return plan_value(user_input(plan_text(question)))


def plan_confirm(question: Any) -> bool:
    return plan_is_yes(user_input(plan_text(question)), plan_text(question))


def plan_is_yes(reply: Any, question: str = "") -> bool:
    """Tell whether the reply of a person or a helper agrees. A model reads one that is unclear."""
    if not isinstance(reply, str):
        return bool(reply)
    if not reply.strip():
        return False
    said = re.match(r"\W*(?:(yes|y|true)|no|n|false)\s*($|[,.!])", reply.lower())
    if said:
        return said.group(1) is not None
    exchange = f"Question: {question}\nReply: {reply}" if question else reply
    return plan_judge("Does the reply say yes?", exchange)


def plan_names(reply: Any, words: list[str]) -> bool:
    """Tell whether a helper answers with one of the words, also where it adds some remark."""
    if plan_is_word(reply, words) or not isinstance(reply, str):
        return plan_is_word(reply, words)
    found = [word for word in words if re.search(rf"\b{re.escape(word.lower())}\b", reply.lower())]
    return bool(found) and plan_judge(f"Is the final answer {' or '.join(found)}?", reply)


def plan_reply(text: str) -> Any:
    """Return a helper's answer, as a number if it is one."""
    value = plan_value(text.strip().removesuffix("."))
    return text.strip() if isinstance(value, str) else value


def plan_run(command: str) -> PlanResult:
    plan_flush()
    try:
        return PlanResult(True, execute_bash_command(command))
    except RuntimeError as error:
        printed, _, ending = str(error).partition(" failed: ")[2].rpartition("\n")
        if not re.match(r"\[(exit status|timed out|killed)", ending):  # it was not run at all
            raise
        return PlanResult(False, printed.replace("[stderr]\n", ""))


def plan_run_or_raise(command: str) -> PlanResult:
    """Run a command for a script that never looks at whether it has worked."""
    plan_flush()
    return PlanResult(True, execute_bash_command(command))


def plan_judge(question: Any, text: Any = "") -> bool:
    """A small model leans to no, unless it has the question before it reads the text."""
    question, text = plan_text(question), plan_lines(text)
    again = f"Judging by what the text implies: {question} Answer with one word, yes or no."
    reply = ask(f"Question: {question}\n\n<text>\n{text}\n</text>\n\n{again}")
    said = re.match(r"\W*(yes|no)\b", reply.lower())
    return said.group(1) == "yes" if said else bool(ask(question, text, "bool"))


def plan_choose(question: Any, text: Any, options: Any) -> Any:
    return ask(plan_text(question), plan_lines(text), list(options))


def plan_choose_or_neither(question: Any, text: Any, options: Any) -> Any:
    """The model tends to leave out of its options the case that the prose gives no name."""
    has_it = any(plan_is_word(each, ["neither", "none", "other"]) for each in options)
    return plan_choose(question, text, options if has_it else [*options, "neither"])


def plan_generate(request: Any, text: Any = "") -> Any:
    return plan_reply(ask(plan_text(request), plan_lines(text)))


def plan_fail(reason: Any = "") -> None:
    plan_flush()
    fail(plan_lines(reason))


def plan_finish(answer: Any, always_written: list[str]) -> Any:
    """Empty each file that was to be replaced and got no line, and pass the answer on."""
    plan_flush()
    for path in always_written:
        if path in plan_to_replace:
            plan_write_file(path, "")
    return answer

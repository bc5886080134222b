"""This module reads enough of a shell command to tell whether quotes can keep its data as data."""

import re
from collections.abc import Iterator

DATA = "\0"  # stands for each piece of data in a command, which cannot hold this character
_QUOTED = r"""\\.|'[^']*'|"(?:\\.|[^"\\])*\""""
_TOKEN = re.compile(rf"""(?s)(?P<word>(?:{_QUOTED}|[<>]&|[^\s;&|()\\'"])+)|\|\||[;&|()\n]""")
# After any of these, the shell's quotes no longer say what is code and what is data.
_SUBSTITUTION = re.compile(r"`|\$[({\[]")
_OTHER_SYNTAX = re.compile(r"<<|\$'|\(\(|\[\[|(^|[\s;&|(])#")
# The patterns below read a simple command as `_simple_commands` spells it.
_BEFORE_THE_PROGRAM = re.compile(
    r"((if|then|elif|else|while|until|do|time|!|\{|sudo|env|exec|command|nohup|nice|timeout"
    r"|(-u |-|\d|\w+=)[^ \0]*) )*([^ \0]*/)?"
)
_INTERPRETER = r"((ba|da|k|z|fi)?sh|python[\d.]*|perl|ruby|node)"
_RUNS_ITS_STDIN = re.compile(rf"{_INTERPRETER}( -[^ ]*)*( \d?>.*| -- .*)?")
_RUNS_ITS_DATA = re.compile(
    rf"(ssh|su|let|trap|watch|for) .*\0|(.* )?{_INTERPRETER} (.* )?-\w*[ce] (-- )?[^ ]*\0"
)
_SCRIPT_THEN_FILES = re.compile(r"(sed|awk)( -[Ffv] [^ \0]+| -[^ \0]+)*+ [^ \0]+( [^ -][^ ]*)*")
_ONLY_AS_AN_ARGUMENT = "use data only as a plain argument of a simple command"


def open_quote(start: str) -> str:
    """Return the kind of quote that is open at the end of this start of a command."""
    return re.sub(rf"""(?s)\A(?:{_QUOTED}|[^\\'"])*+""", "", start)[:1]


def danger_in(command: str) -> str | None:
    """Say what to change, if the command would run its DATA or split it in spite of quotes."""
    if _is_read_again(command):
        return _ONLY_AS_AN_ARGUMENT
    for is_piped_to, words in _simple_commands(command):
        program = words.partition(" ")[0]
        if DATA in program:
            return "data must not be the command itself; write the command out, right in the call"
        if is_piped_to and _RUNS_ITS_STDIN.fullmatch(words):
            return "do not pipe data into a shell or an interpreter"
        if program in ("eval", "xargs") or _RUNS_ITS_DATA.match(words):
            return _ONLY_AS_AN_ARGUMENT
        if program in ("sed", "awk") and DATA in words and not _SCRIPT_THEN_FILES.fullmatch(words):
            return f"give {program} data only as a file's name, after its script"
    return None


def _is_read_again(command: str) -> bool:
    """Tell whether some data comes after syntax in which a quote may not be a quote."""
    start = command.rpartition(DATA)[0]
    start += open_quote(start)
    expanded = re.sub(rf"(?s){_QUOTED}", lambda it: it[0] if it[0][0] == '"' else "''", start)
    unquoted = re.sub(rf"(?s){_QUOTED}", "''", start)
    is_escaped = f"\\{DATA}" in command or f"${DATA}" in command
    return is_escaped or bool(_SUBSTITUTION.search(expanded) or _OTHER_SYNTAX.search(unquoted))


def _simple_commands(command: str) -> Iterator[tuple[bool, str]]:
    """Yield whether a pipe leads into each simple command, and its words from the program on.

    The words have lost their quotes and their own spaces, and have one space between them.
    """
    words: list[str] = []
    is_piped_to = False
    for token in _TOKEN.finditer(f"{command}\n"):
        if token["word"]:
            words.append(re.sub(r"""[\s\\'"]""", "", token[0]) or "''")
            continue
        if words:
            yield is_piped_to, _BEFORE_THE_PROGRAM.sub("", " ".join(words), count=1)
        is_piped_to = token[0] == "|" or (is_piped_to and not words)
        words = []

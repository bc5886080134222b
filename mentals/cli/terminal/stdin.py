"""Standard input is the run's input, or the answers to its questions, or is left alone."""

import asyncio
import fcntl
import io
import os
import select
import stat
import termios
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, suppress

from mentals.base.documents import INPUT_MEGABYTES, MEGABYTE, stream_encoding, unix_line_ends
from mentals.base.errors import Question, UsageError
from mentals.cli.terminal.streams import STDIN
from mentals.core.events import Emit, Notice
from mentals.lang.program import Program
from mentals.run.inputs import input_too_large

PIPE_ANSWER_SECONDS = 5
_POLL_SECONDS = 0.1
ShowQuestion = Callable[[str], AbstractContextManager[None]]  # held while the answer is typed


class Stdin:
    """This reads stdin for one run, and remembers whether the input has used it up."""

    def __init__(self, show_question: ShowQuestion, emit: Emit) -> None:
        self._show_question, self._emit = show_question, emit
        self._was_input = False

    async def input(self, texts: Sequence[str], words: Sequence[str], program: Program) -> str:
        """Join the values of --input and the words into the input. A `-` stands for stdin."""
        if "-" in words:
            piped = await self._read_all()
            if program.needs_input() and not piped.strip():  # the command before us has failed
                raise UsageError(f"{program.file} needs an input, and stdin was empty")
            at = words.index("-")
            before = " ".join([*texts, *words[:at]])
            after = " ".join(word for word in words[at:] if word != "-")
            return "\n\n".join(filter(None, [before, piped, after]))
        if not texts and not words and program.takes_input() and not os.isatty(STDIN):
            return await self._read_all()
        return " ".join([*texts, *words])

    async def _read_all(self) -> str:
        self._was_input = True
        data = bytearray()
        while block := await _read(STDIN, MEGABYTE):
            data += block
            if len(data) > INPUT_MEGABYTES * MEGABYTE:
                raise input_too_large()
        text = self._decoded(bytes(data))
        if text.count("\r\n") == text.count("\n"):  # mixed line ends, as in a diff, mean something
            text = unix_line_ends(text)
        return text.rstrip("\n")

    def _decoded(self, data: bytes) -> str:
        try:
            return data.decode(stream_encoding(data))
        except UnicodeDecodeError:
            self._emit(Notice("stdin holds bytes that are not UTF-8; each became \ufffd"))
            return data.decode(stream_encoding(data), "replace")

    async def ask(self, question: Question) -> str | None:
        """Return a person's answer, or None if there is nobody to ask."""
        if os.isatty(STDIN):
            return await self._ask_on_terminal(question.text, STDIN)
        if self._was_input:
            with suppress(OSError), open("/dev/tty", "rb", buffering=0) as terminal:
                return await self._ask_on_terminal(question.text, terminal.fileno())
            return None
        if question.is_approval:  # a pipe may hold anybody's data
            return None
        with suppress(TimeoutError):
            return await asyncio.wait_for(self.line(STDIN), PIPE_ANSWER_SECONDS)
        return None

    async def _ask_on_terminal(self, question: str, descriptor: int) -> str | None:
        with self._show_question(question):
            return await self.line(descriptor)

    async def line(self, descriptor: int) -> str | None:
        """Read a line byte by byte, so that what follows it stays for the next reader."""
        data = bytearray()
        while not data.endswith(b"\n") and (byte := await _read(descriptor, 1)):
            data += byte
            if len(data) > MEGABYTE:
                raise UsageError("an answer on stdin is longer than the limit of 1 MB")
        return self._decoded(bytes(data)).rstrip("\r\n") if data else None

    def warn_if_unread(self) -> None:
        if not self._was_input and not os.isatty(STDIN) and _has_waiting_data():
            text = "data on stdin was left unread; to make it the input, add `-` after the file"
            self._emit(Notice(text))


def read_lines(file: str, errors: str = "replace") -> Iterator[str]:
    """Yield each line of a file, or of stdin for `-`, as soon as it has come."""
    name = "stdin" if file == "-" else file
    try:
        with open(STDIN if file == "-" else file, "rb", closefd=file != "-") as data:
            for line in io.TextIOWrapper(data, stream_encoding(data.peek(2)), errors):
                yield line.removesuffix("\n")
    except OSError as error:
        raise UsageError(f"cannot read {name}: {error.strerror}") from None
    except UnicodeError:
        raise UsageError(f"{name} is not text in UTF-8 or UTF-16") from None


async def _read(descriptor: int, size: int) -> bytes:
    """Poll in a thread, since an event loop cannot watch a regular file or a macOS terminal."""
    await asyncio.sleep(0)
    ready = select.select([descriptor], [], [], 0)[0]
    while not ready:
        ready = (await asyncio.to_thread(select.select, [descriptor], [], [], _POLL_SECONDS))[0]
    try:
        return os.read(descriptor, size)
    except IsADirectoryError:
        raise UsageError("stdin is a folder") from None
    except OSError:  # not open for reading, as under nohup, or a terminal that has hung up
        return b""


def _has_waiting_data() -> bool:
    status = os.fstat(STDIN)
    with suppress(OSError):
        if stat.S_ISREG(status.st_mode):
            return os.lseek(STDIN, 0, os.SEEK_CUR) < status.st_size
        return any(fcntl.ioctl(STDIN, termios.FIONREAD, bytes(4)))
    return False

"""This module runs a flow in one of Monty's worker processes, and stops it at each call."""

import asyncio
import atexit
import shlex
import sys
from collections.abc import Awaitable, Callable, Collection, Mapping
from contextlib import AbstractContextManager, AsyncExitStack, closing
from typing import Any, NamedTuple, Protocol, TypeVar

import pydantic_monty as monty

from mentals.base.documents import MEGABYTE
from mentals.base.errors import EndpointError, LimitReached
from mentals.config.tables import Limits
from mentals.flows.script import ITEM_CALL_IN_PRELUDE, PRELUDE, Script, script_for
from mentals.flows.shutdown import wait_for_native_threads
from mentals.flows.watchdog import Watchdog

T = TypeVar("T")

# Monty has no shlex, and a flow needs it to put a text into a command.
_SHLEX: dict[str, Callable[..., Any]] = {"quote": shlex.quote, "join": shlex.join}
MODULES = {
    "shlex": monty.ExternalModule(
        _SHLEX,
        stubs="from typing import Iterable\n"
        "def quote(s: str, /) -> str: ...\n"
        "def join(words: Iterable[str], /) -> str: ...\n",
    )
}
_Pause = monty.AsyncFunctionSnapshot | monty.AsyncNameLookupSnapshot | monty.AsyncFutureSnapshot
_PRELUDE_FILE, _FLOW_FILE = "<python-input-0>", "<python-input-1>"  # as Monty names its feeds
_LIBRARY_FILE = "<monty-frozen>"  # the modules that Monty has in Python, such as functools
# A resume starts every item that had begun. This keeps it from starting a process for each.
_MOST_COMPUTING = 4
MAKE_CALLS_FIRST = "make the calls first, with `each` or in a comprehension"
# These parts of Monty's messages are replaced by what an author can act on.
_PLAIN_WORDS = {
    "cannot suspend in this synchronous context": f"cannot be called from here; {MAKE_CALLS_FIRST}",
    "Internal error in monty: exceptions can only be called with zero or one string argument": (
        "an exception in a flow takes one text, as in `raise ValueError(str(error))`"
    ),
}

atexit.register(wait_for_native_threads)


class HostCall(NamedTuple):
    """A call that a flow makes to the outside."""

    name: str
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    line: int | None  # within the flow, from 1
    is_system: bool  # it is for the clock, randomness, a file or the like
    is_whole_item: bool  # its result goes straight into the list that `each` returns


class Raise(Exception):
    """The host answers a call with this, to have the flow raise a built-in exception."""

    def __init__(self, kind: monty.ExcType, message: str) -> None:
        self.kind, self.message = kind, message


class Unhandled(Exception):
    """The host answers a system call with this, to have Monty refuse it."""


class FlowError(Exception):
    """A flow has ended with an exception."""

    def __init__(self, kind: str, message: str, line: int | None) -> None:
        """`line` is that of the innermost call in the flow."""
        self.kind, self.message, self.line = kind, message, line


class Host(Protocol):
    """The outside of one running flow."""

    def count_call(self) -> None: ...

    async def serve(self, call: HostCall) -> Any:
        """Return the call's result, or raise `Raise` or `Unhandled`."""

    def show(self, printed: str) -> None: ...


class Interpreter:
    """Holds the worker processes of one run."""

    def __init__(
        self, limits: Limits, utc_offset: int, computing: Callable[[], AbstractContextManager[None]]
    ) -> None:
        """The context of `computing` is entered for as long as a worker is at work."""
        self._limits, self._utc_offset, self._computing = limits, utc_offset, computing
        self._stack = AsyncExitStack()
        self._pool: monty.AsyncMonty | None = None
        self._starting = asyncio.Lock()
        self._busy_workers = 0
        self._worker_paused = asyncio.Event()

    async def aclose(self) -> None:
        await self._stack.aclose()

    async def run(
        self, code: str, values: Mapping[str, Any], functions: Collection[str], host: Host
    ) -> Any:
        """Return what the code returns. Raises FlowError, LimitReached, or the host's errors."""
        script = script_for(code, frozenset(functions))
        inputs = {**values, **{name: _host_function(name) for name in functions}}
        try:
            async with AsyncExitStack() as stack:
                async with self._starting:
                    while self._busy_workers >= _MOST_COMPUTING:
                        self._worker_paused.clear()
                        await self._worker_paused.wait()
                    session = await self._compute(self._new_session(stack))
                state = await self._compute(
                    session.feed_start(
                        script.text, inputs=inputs, print_callback=lambda _, text: host.show(text)
                    )
                )
                while not isinstance(state, monty.MontyComplete):
                    state = await self._go_on(state, script, host)
                return state.output
        except (monty.MontyRuntimeError, monty.MontySyntaxError) as error:
            raise self._translated(error) from None
        except monty.MontyError as error:
            if isinstance(error, monty.MontyCrashedError) and error.timed_out:
                raise LimitReached("flow_seconds", self._limits.flow_seconds) from None
            raise EndpointError(f"the process that runs a flow has failed: {error}") from None

    async def _new_session(self, stack: AsyncExitStack) -> monty.AsyncMontySession:
        if self._pool is None:  # a flow keeps its worker while a callee runs, so there is no cap
            pool = monty.AsyncMonty(min_processes=0, max_processes=1_000_000)
            self._watchdog = self._stack.enter_context(closing(Watchdog()))
            self._pool = await self._stack.enter_async_context(pool)
        checkout = self._pool.checkout(
            limits={
                "max_feed_duration_secs": self._limits.flow_seconds,
                "max_memory": self._limits.flow_megabytes * MEGABYTE,
                "max_suspensions": sys.maxsize,  # the host counts the calls of the whole run
            },
            os_policy={
                "datetime": "call_host",
                "sleep": "call_host",
                "random_start": "call_host",
                "timezone": {"offset_seconds": self._utc_offset},
            },
            external_modules=MODULES,
            assert_message_annotations=False,
        )
        session = await stack.enter_async_context(checkout)
        if worker := session.worker_pid:
            stack.enter_context(self._watchdog.watching(worker))
        await session.feed_run(PRELUDE)
        return session

    async def _go_on(self, state: _Pause, script: Script, host: Host) -> monty.AsyncSnapshot:
        """Answer whatever the flow has paused for, and run it to its next pause."""
        if not isinstance(state, monty.AsyncFunctionSnapshot) or state.function_name == "import":
            host.count_call()
            return await self._compute(state.resume_auto())
        result: monty.ExternalResult
        try:
            call = _host_call(state, script)
            module, _, function = call.name.partition(".")
            if module == "shlex":
                host.count_call()
                result = {"return_value": _call_shlex(function, call)}
            else:
                result = {"return_value": await host.serve(call)}
        except Raise as error:
            result = {"exc_type": error.kind, "message": error.message}
        except Unhandled:
            return await self._compute(state.resume_not_handled())
        return await self._compute(state.resume(result))

    async def _compute(self, work: Awaitable[T]) -> T:
        self._busy_workers += 1
        try:
            with self._computing():
                return await work
        finally:
            self._busy_workers -= 1
            self._worker_paused.set()

    def _translated(self, error: monty.MontyRuntimeError | monty.MontySyntaxError) -> Exception:
        cause = error.exception()
        # Monty marks its limits only by their words, and a flow may raise the same classes.
        if isinstance(cause, TimeoutError) and "time limit exceeded" in str(cause):
            return LimitReached("flow_seconds", self._limits.flow_seconds)
        if isinstance(cause, MemoryError):
            return LimitReached("flow_megabytes", self._limits.flow_megabytes)
        lines = [frame.line for frame in error.traceback() if frame.filename == _FLOW_FILE]
        message = error.display("msg")
        for words, plain_words in _PLAIN_WORDS.items():
            message = message.replace(words, plain_words)
        return FlowError(type(cause).__name__, message, lines[-1] if lines else None)


def _host_function(name: str) -> Callable[[], None]:
    """Make a function that Monty will pause for, and report under this name."""

    def function() -> None:
        raise AssertionError("the interpreter answers each call itself")

    function.__name__ = name
    return function


def _host_call(state: monty.AsyncFunctionSnapshot, script: Script) -> HostCall:
    position = state.position
    if position.filename == _FLOW_FILE:
        line = script.line_at(position.start)
        is_whole_item = (position.start, position.end) in script.item_calls
    elif position.filename == _PRELUDE_FILE:
        line, is_whole_item = None, position.start == ITEM_CALL_IN_PRELUDE
    elif position.filename == _LIBRARY_FILE:
        line, is_whole_item = None, False
    else:
        raise Raise("NameError", "a flow cannot run text as code")
    return HostCall(
        name=state.function_name,
        args=state.args,
        kwargs=state.kwargs,
        line=line,
        is_system=state.is_os_function,
        is_whole_item=is_whole_item,
    )


def _call_shlex(function: str, call: HostCall) -> Any:
    if function == "join" and any(isinstance(each, str) for each in call.args):
        raise Raise("TypeError", "shlex.join needs a list of words")  # a range arrives as its repr
    try:
        return _SHLEX[function](*call.args, **call.kwargs)
    except TypeError as error:
        raise Raise("TypeError", f"shlex.{function}: {error}") from None

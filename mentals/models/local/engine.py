"""Run the local model in a child process, and ask it like any other endpoint."""

import asyncio
import json
import os
import re
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from secrets import token_urlsafe

from msgspec.structs import replace

from mentals.base.errors import EndpointError, UsageError
from mentals.base.extras import require_extra
from mentals.base.folders import prompts_folder
from mentals.base.waiting import ProcessDied, while_alive
from mentals.config.providers import RemoteModel
from mentals.config.secrets import Secrets
from mentals.config.tables import LOCAL
from mentals.core.events import Emit, Notice, Progress
from mentals.models.apis.endpoint import Endpoint
from mentals.models.apis.openai.transport import OpenAiChat
from mentals.models.chat import ChatRequest, ChatResponse, OnText
from mentals.models.errors import ContextFull
from mentals.models.local import CONTEXT_TOKENS
from mentals.models.local.cache import PromptCache
from mentals.models.local.weights import model_path

REPLY_TOKENS = 2048
_SERVER_OPTIONS = {"return_progress": True, "chat_template_kwargs": {"enable_thinking": False}}
_LONGEST_TOKENS = 32  # characters, on average over a text
_HUB_FILE = re.compile(r"hf:[\w-][\w.-]*/[\w-][\w.-]*(/[\w-][^/]*)+\.(?i:gguf)")
# Without these words SmolLM3's template thinks aloud, and leaves the system turn unclosed.
_SMOLLM3_SWITCHES = " /system_override /no_think"
_TOKEN_OPENING, _BROKEN_OPENING = re.compile(r"<\|(?=\w+\|>)"), "<\u200b|"


class Engine:
    """The client of one local model. It starts the child process at the first request."""

    def __init__(self, model: str, secrets: Secrets, keeps_prompts: bool) -> None:
        self._model = _checked_name(model)
        require_extra("local", "a local model")
        self._secrets = secrets
        self._starting = asyncio.Lock()
        self._process: asyncio.subprocess.Process | None = None
        self._endpoint: Endpoint | None = None
        self._log = tempfile.TemporaryFile()  # noqa: SIM115  (closed with the engine)
        self._switches = ""
        # Made at once, since a sandbox can hide only what exists.
        self._folder = _private_folder(prompts_folder()) if keeps_prompts else None
        self._prompts: PromptCache | None = None
        self._is_busy = False
        self.subject = ""  # names the instruction, whose requests all begin alike

    async def start(self, emit: Emit) -> Endpoint:
        async with self._starting:
            if self._endpoint and self._process and self._process.returncode is not None:
                await self._endpoint.close()  # it has died, and a server outlives that
                self._endpoint = None
            if self._endpoint is None:
                self._endpoint = await self._launch(emit)
            return self._endpoint

    async def complete(self, request: ChatRequest, on_text: OnText, emit: Emit) -> ChatResponse:
        size = sum(map(len, request.texts()))
        if size > CONTEXT_TOKENS * _LONGEST_TOKENS:  # which the engine takes long to find out
            raise ContextFull(f"{size:,} characters are far more than {CONTEXT_TOKENS:,} tokens")
        endpoint = await self.start(emit)
        request = replace(
            request,
            system=_escaped(request.system) + self._switches,
            messages=tuple(replace(each, text=_escaped(each.text)) for each in request.messages),
            reasoning=None,  # its thinking is switched off
            max_tokens=request.max_tokens or REPLY_TOKENS,
            server_options={**request.server_options, **_SERVER_OPTIONS},
        )
        assert self._process is not None
        if self._prompts:
            await self._prompts.switch_to(self.subject)
        self._is_busy = True
        try:
            response = await while_alive(self._process, endpoint.complete(request, on_text, emit))
        except ProcessDied:
            raise self._died() from None
        self._is_busy = False
        return replace(response, text=response.text.replace(_BROKEN_OPENING, "<|"))

    async def _launch(self, emit: Emit) -> Endpoint:
        await self._end_process()  # of a start that failed or was cancelled
        key = token_urlsafe(24)
        self._process = process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "mentals.models.local.serve"),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=self._log,
            env=self._secrets.withheld_from(os.environ),
            start_new_session=True,
        )
        assert process.stdin is not None and process.stdout is not None
        # The key goes down a pipe, since others can read a command line.
        folder = self._folder
        settings = {"model": self._model, "key": key, "prompts": f"{folder}/" if folder else None}
        process.stdin.write(json.dumps(settings).encode() + b"\n")
        emit(Progress("loading the model"))
        import openai  # noqa: F401  (slow, so it is done while the model loads)

        async for line in process.stdout:
            match json.loads(line):
                case {"notice": text}:
                    emit(Notice(text, warning=False))
                case {"progress": label, "fraction": fraction}:
                    emit(Progress(label, fraction))
                case {"error": message, "hint": hint}:
                    raise EndpointError(message, hint)
                case {"address": address, "smollm3": smollm3}:
                    emit(Progress(""))
                    self._switches = _SMOLLM3_SWITCHES if smollm3 else ""
                    if folder:
                        self._prompts = PromptCache(folder, model_path(self._model), address, key)
                    # The engine drops a connection after a stream, and the next request races it.
                    remote = RemoteModel(f"{address}/v1", key, trusted=False)
                    api = OpenAiChat(remote, keep_alive=False)
                    return Endpoint(api, self._secrets, seconds=None)
        await process.wait()
        raise self._died()

    def _died(self) -> EndpointError:
        assert self._process is not None
        self._log.seek(0)
        lines = self._log.read().decode(errors="replace").strip().splitlines()
        cause = next((line for line in lines if "error" in line.lower()), "")
        status = self._process.returncode
        return EndpointError(
            f"the local model {self._model} stopped with status {status}. {cause}".strip(),
            "check that the file is a whole GGUF chat model, and that there is memory for it",
        )

    async def _end_process(self) -> None:
        if self._process is not None:
            with suppress(ProcessLookupError):
                self._process.kill()
            await self._process.communicate()

    async def close(self) -> None:
        try:
            if self._prompts and not self._is_busy:  # a run that is stopped does not wait for it
                await self._prompts.save()
        finally:
            await self._end_process()
        if self._endpoint is not None:
            await self._endpoint.close()
        self._log.close()


def _escaped(text: str) -> str:
    """Break special tokens, or a `<|im_end|>` in a diff or a file would end the turn."""
    return _TOKEN_OPENING.sub(_BROKEN_OPENING, text)


def _private_folder(folder: Path) -> Path | None:
    with suppress(OSError):  # a cache that cannot be written stops no run
        folder.mkdir(0o700, parents=True, exist_ok=True)
        folder.chmod(0o700)
        return folder.absolute()
    return None


def _checked_name(model: str) -> str:
    if model.lower() == LOCAL:
        return LOCAL
    if model.startswith("hf:"):
        if not _HUB_FILE.fullmatch(model):
            raise UsageError(f"bad model name `{model}`", "expected hf:OWNER/REPO/FILE.gguf")
        return model
    path = Path(os.path.expanduser(model))
    if not os.path.isfile(path):
        raise UsageError(f"there is no model file {path}", "check the path, or use --model local")
    return str(path.absolute())

"""As the child process, fetch the weights and serve them on loopback until stdin closes.

It reads one JSON line of settings, and reports in JSON lines on stdout. Its log goes to stderr.
"""

import json
import os
import sys
import threading
import urllib.request

import psutil
import xllamacpp

from mentals.base.errors import MentalsError
from mentals.models.local import CONTEXT_TOKENS
from mentals.models.local.weights import model_file


def main() -> None:
    reports = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # whatever a library prints belongs in the log

    def report(**fields: object) -> None:
        reports.write(json.dumps(fields) + "\n")

    settings = json.loads(sys.stdin.readline())
    threading.Thread(target=_end_with_parent, daemon=True).start()
    try:
        path = model_file(settings["model"], report)
    except MentalsError as error:
        report(error=error.message, hint=error.hint)
        return
    report(progress="loading the model", fraction=None)
    server = _server(str(path), settings["key"], settings["prompts"])
    template = _chat_template(server.listening_address, settings["key"])
    report(address=server.listening_address, smollm3="/system_override" in template)
    threading.Event().wait()


def _end_with_parent() -> None:
    """Exit when stdin closes, which it does however the parent ends, by SIGKILL too."""
    while os.read(0, 1):
        pass
    os._exit(0)


def _server(path: str, key: str, prompts: str | None) -> xllamacpp.Server:
    params = xllamacpp.CommonParams()
    params.model.path = path
    params.hostnames, params.port, params.api_keys = ["127.0.0.1"], 0, [key]
    params.ui = params.endpoint_slots = params.warmup = params.fit_params = False
    params.n_ctx, params.n_parallel = CONTEXT_TOKENS, 1
    params.n_batch = params.n_ubatch = 256  # progress is told after each
    params.cache_ram_mib = 1024  # holds a caller's prefix while its callee has the slot
    params.slot_prompt_similarity = 0  # or a callee that begins alike would overwrite that prefix
    params.slot_save_path = prompts or ""
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = _threads()
    return xllamacpp.Server(params)


def _threads() -> int:
    """More threads than cores make the engine crawl, and a small machine needs all it has."""
    allowed = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    return min(allowed, max(psutil.cpu_count(logical=False) or allowed, 4))


def _chat_template(address: str, key: str) -> str:
    request = urllib.request.Request(f"{address}/props", headers={"Authorization": f"Bearer {key}"})
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
        return str(json.load(response).get("chat_template"))


if __name__ == "__main__":
    main()

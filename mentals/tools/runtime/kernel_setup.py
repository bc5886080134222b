"""This file runs once inside the kernel, so that code behaves there as in a script."""

import asyncio
import builtins
import importlib
import io
import os
import sys
import warnings
from typing import Any


def set_up(shell: Any) -> None:
    # Straight to our pipes: in order with the output of subprocesses, and clipped as it comes.
    for name, number in (("stdout", 1), ("stderr", 2)):
        raw = io.FileIO(number, "w", closefd=False)
        setattr(sys, name, io.TextIOWrapper(raw, "utf-8", "replace", write_through=True))
    sys.argv = ["script.py"]
    shell.user_ns["__file__"] = "script.py"
    for name in ("exit", "quit"):  # IPython's own would end the kernel
        shell.user_ns[name] = sys.exit
        setattr(builtins, name, sys.exit)
    warnings.filterwarnings("ignore", "To exit: use")
    # A warning names the code's file, and the kernel's own name for it differs in every run.
    shell.compile.get_code_name = lambda raw, code, number: f"<script {number}>"
    shell.InteractiveTB.set_mode(mode="Plain")
    transforms = shell.input_transformer_manager.cleanup_transforms
    transforms[:] = transforms[:2]  # the later ones strip `>>>` prompts, inside strings too
    sys.dont_write_bytecode = True  # it would be left in the user's folder
    folder = os.path.join(os.getcwd(), "")
    shell.events.register("pre_run_cell", lambda _: _forget_modules_under(folder))

    run_cell, script_loop = shell.run_cell, asyncio.new_event_loop()

    def run_cell_outside_the_loop(*arguments: Any, **options: Any) -> Any:
        """Hide the kernel's event loop, since `asyncio.run` refuses to start in one."""
        kernel_loop = asyncio._get_running_loop()
        asyncio._set_running_loop(None)
        asyncio.set_event_loop(asyncio.new_event_loop() if script_loop.is_closed() else script_loop)
        try:
            return run_cell(*arguments, **options)
        finally:
            asyncio._set_running_loop(kernel_loop)
            asyncio.set_event_loop(kernel_loop)

    shell.run_cell = run_cell_outside_the_loop


def _forget_modules_under(folder: str) -> None:
    """Make the next script import the folder's modules again, as they may have changed."""
    below = [path for path in sys.path if path.startswith(folder)]  # such as a .venv
    for name, module in list(sys.modules.items()):
        file = str(getattr(module, "__dict__", {}).get("__file__"))
        if file.startswith(folder) and not file.startswith(tuple(below)):
            del sys.modules[name]
    importlib.invalidate_caches()

"""A flow's clock, pauses and randomness are steps of the journal, so that they replay."""

import asyncio
import datetime
import hashlib
import os
import time
from typing import Any

from mentals.core.frame import Frame
from mentals.core.steps import Steps
from mentals.flows.interpreter import HostCall, Unhandled

_MOST_RANDOM_BYTES = 1_000_000


async def serve_system_call(call: HostCall, frame: Frame, steps: Steps) -> Any:
    """Return the call's result. Raises Unhandled for files, the environment and all else."""
    local_zone = datetime.timezone(datetime.timedelta(seconds=steps.environment.utc_offset))
    match call.name, call.args:
        case "time.time", _:
            return await steps.read_system(frame, "clock", _now)
        case "date.today", _:
            now = await steps.read_system(frame, "clock", _now)
            return datetime.datetime.fromtimestamp(now, local_zone).date()
        case "datetime.now", (zone,):
            now = await steps.read_system(frame, "clock", _now)
            moment = datetime.datetime.fromtimestamp(now, zone or local_zone)
            return moment if zone else moment.replace(tzinfo=None)
        case "time.sleep", (seconds,):
            await steps.read_system(frame, "sleep", lambda: asyncio.sleep(seconds, seconds))
            return None
        case "os.urandom", (size,) if size <= _MOST_RANDOM_BYTES:
            seed = await steps.read_system(frame, "random", _seed)
            return hashlib.shake_256(seed.encode()).digest(size)
    raise Unhandled


async def _now() -> float:
    return time.time()


async def _seed() -> str:
    return os.urandom(32).hex()

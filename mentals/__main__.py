"""The command starts here. It sets Python up for a quick start before it imports the rest."""

import gc
import sys
from typing import NoReturn


def main() -> NoReturn:
    # Imports make many objects and no garbage, so collect seldom, and not at all at the exit.
    gc.set_threshold(100_000)
    from mentals.cli.main import run_command

    status = run_command(sys.argv[1:])
    gc.freeze()
    sys.exit(status)


# CPython keeps frames in blocks of 16 KB, and maps and unmaps one each time that a call crosses
# into it: 15,000 times in one import of the SDK. A frame of just over 512 KB gets a block of
# 1 MB, whose rest holds all later calls. Memory that is never touched costs nothing.
main.__code__ = main.__code__.replace(co_stacksize=66_000)

if __name__ == "__main__":
    main()

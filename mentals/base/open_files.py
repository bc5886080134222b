"""This module makes room for the open files of many runs in one process."""

import resource
from contextlib import suppress

_MOST = 65536


def allow_many_files() -> None:
    """Raise the limit, which is usually 1,024 or less. Each run holds several files."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    most = _MOST if hard == resource.RLIM_INFINITY else min(hard, _MOST)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, most), hard))

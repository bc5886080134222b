"""A vector is stored as little-endian float32, and is scaled to length 1."""

import math
import struct
from collections.abc import Sequence
from operator import mul

from mentals.base.extras import has_modules

BYTES_EACH = 4
_HAS_NUMPY = has_modules(["numpy"])  # it comes with the `memory` extra, and is much faster


def pack(values: Sequence[float]) -> bytes:
    """Scale a vector to length 1, so that a dot product is a cosine, and return its bytes."""
    length = math.hypot(*values) or 1
    return struct.pack(f"<{len(values)}f", *(value / length for value in values))


def unpack(vector: bytes) -> list[float]:
    return list(struct.unpack(f"<{len(vector) // BYTES_EACH}f", vector))


def cosines(vector: bytes, others: bytes | bytearray) -> list[float]:
    """Compare a vector with each of `others`, which are vectors of its size, joined together."""
    size = len(vector) // BYTES_EACH
    if not _HAS_NUMPY:
        own = unpack(vector)
        return [sum(map(mul, own, row)) for row in struct.iter_unpack(f"<{size}f", others)]
    import numpy as np

    matrix = np.frombuffer(others, "<f4").reshape(-1, size)
    return list((matrix @ np.frombuffer(vector, "<f4")).tolist())

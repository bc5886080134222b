"""Vectors as they are stored, and as numpy reads them."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Vectors = NDArray[np.float32]
BYTES_EACH = 4


def matrix(data: bytes | bytearray, dimensions: int) -> Vectors:
    return np.frombuffer(data, "<f4").reshape(-1, dimensions)


def packed(values: ArrayLike) -> bytes:
    """Scaled to length 1, so that a dot product is a cosine."""
    vector = np.asarray(values, np.float64)
    return bytes((vector / (np.linalg.norm(vector) or 1)).astype("<f4").tobytes())


def cosines(vector: bytes, others: list[bytes]) -> list[float]:
    dimensions = len(vector) // BYTES_EACH
    return list((matrix(b"".join(others), dimensions) @ matrix(vector, dimensions)[0]).tolist())

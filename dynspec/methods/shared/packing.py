"""Arrays in the result of a unit. As lists of numbers, they would take many times the memory and the time."""

import base64
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray


def packed(array: NDArray[np.float64]) -> tuple[tuple[int, ...], str]:
    return array.shape, base64.b64encode(array.astype("<f8").tobytes()).decode()


def unpacked(stored: Sequence[Any]) -> NDArray[np.float64]:
    shape, text = stored
    return np.frombuffer(base64.b64decode(text), "<f8").reshape(shape)

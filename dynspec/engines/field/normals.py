"""Gaussian numbers that are a function of a key and of their place, and so of no thread.

Each random word gives two, by the transform of Box and Muller.
They have single precision, which lets LLVM draw 32 at once, and tails that end at 6.7 sd.
"""

import math

import numpy as np

from dynspec.engines.native import Floats, compiled
from dynspec.engines.splitmix import STEP, word_at

BLOCK = 128  # numbers. Whole blocks leave no remainder to scalar code, which may round otherwise
_F, _U = np.float32, np.uint64
_ROOT_HALF = 0x3F3504F3  # as bits
_LOG_2 = math.log(2)


@compiled
def draw_block(target: Floats, key: int, block: int) -> None:
    counter = _U(key) + _U(block * (BLOCK // 2)) * _U(STEP)
    for i in range(BLOCK // 2):
        z = word_at(counter + _U(i) * _U(STEP))
        # The upper half gives the radius, and the lower half a direction to the right; one bit mirrors it.
        uniform = (_F(np.int32(z >> _U(33))) + _F(0.5)) * _F(2.0**-31)
        radius = np.sqrt(_F(-2.0) * _log(uniform))
        radius = radius if np.int32(np.int32(z >> _U(32)) & 1) else -radius
        angle = _F(np.int32(z)) * _F(math.pi / 2**32)
        target[i], target[i + BLOCK // 2] = radius * _cos(angle), radius * _sin(angle)


@compiled
def _log(value: np.float32) -> np.float32:
    """value = m × 2^e with m between √½ and √2; then the series of 2 artanh((m - 1) / (m + 1))."""
    bits = np.int32(_F(value).view(np.int32) - _ROOT_HALF)
    mantissa = np.int32((bits & 0x7FFFFF) + _ROOT_HALF).view(np.float32)
    s = (mantissa - _F(1.0)) / (mantissa + _F(1.0))
    z = s * s
    series = _F(2.0) + z * (_F(2 / 3) + z * (_F(2 / 5) + z * (_F(2 / 7) + z * _F(2 / 9))))
    return _F(np.int32(bits >> 23)) * _F(_LOG_2) + s * series


@compiled
def _sin(angle: np.float32) -> np.float32:
    """Taylor's series, within ±π/2."""
    z = angle * angle
    tail = _F(-1 / 5040) + z * (_F(1 / 362880) + z * _F(-1 / 39916800))
    return angle * (_F(1.0) + z * (_F(-1 / 6) + z * (_F(1 / 120) + z * tail)))


@compiled
def _cos(angle: np.float32) -> np.float32:
    z = angle * angle
    tail = _F(1 / 40320) + z * (_F(-1 / 3628800) + z * _F(1 / 479001600))
    return _F(1.0) + z * (_F(-1 / 2) + z * (_F(1 / 24) + z * (_F(-1 / 720) + z * tail)))

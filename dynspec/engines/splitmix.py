"""SplitMix64 (Steele, Lea and Flood, OOPSLA 2014): random words whose whole state is a counter."""

from typing import Any

from numba import types
from numba.extending import intrinsic

STEP = 0x9E3779B97F4A7C15 - (1 << 64)  # of the counter, from one word to the next


def emit_word(builder: Any, counter: Any) -> Any:
    """LLVM code for the word at a counter, or for those at a vector of counters."""
    z, constant = counter, counter.type
    for bits, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        z = builder.mul(builder.xor(z, builder.lshr(z, constant(bits))), constant(factor))
    return builder.xor(z, builder.lshr(z, constant(31)))


@intrinsic
def word_at(_: Any, counter: Any) -> Any:
    return types.uint64(types.uint64), lambda context, builder, _, a: emit_word(builder, a[0])

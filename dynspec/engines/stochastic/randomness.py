"""Random numbers, eight at a time. Each is a function of a trajectory's seed and of its place in the stream."""

import math
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from dynspec.engines.lanes import WIDTH, aligned_zeros, load, store
from dynspec.engines.native import Floats, Ints, Struct, compiled, offset
from dynspec.engines.splitmix import STEP, emit_word

BLOCK = 4 * WIDTH
PAIR = 2 * STEP + (1 << 64)
_WORDS, _REALS = ir.VectorType(ir.IntType(64), WIDTH), ir.VectorType(ir.DoubleType(), WIDTH)
_ONE, _ROOT_HALF, _FRACTION = 0x3FF0000000000000, 0x3FE6A09E667F3BCD, (1 << 52) - 1  # as bits
_LOG_2 = math.log(2)


@intrinsic
def _draw_uniforms(_: Any, counters: Any, shift: Any, target: Any) -> Any:
    """Store for each lane the number at its counter plus `shift`, strictly between 0 and 1."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        at, shifts = builder.bitcast(arguments[0], _WORDS.as_pointer()), _WORDS(ir.Undefined)
        for lane in range(WIDTH):
            shifts = builder.insert_element(shifts, arguments[1], ir.IntType(32)(lane))
        z = emit_word(builder, builder.add(builder.load(at, align=8), shifts))
        from_1_to_2 = builder.bitcast(builder.or_(builder.lshr(z, _WORDS(12)), _WORDS(_ONE)), _REALS)
        uniform = builder.fsub(from_1_to_2, _REALS([1 - 2.0**-53] * WIDTH))
        builder.store(uniform, builder.bitcast(arguments[2], _REALS.as_pointer()), align=8)
        return context.get_dummy_value()

    return types.void(counters, types.int64, target), lower


@intrinsic
def _split(_: Any, value: Any) -> Any:
    """(m, e) such that value = m × 2^e, with m between √½ and √2."""
    pair = types.UniTuple(value, 2)

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = builder.sub(builder.bitcast(arguments[0], _WORDS), _WORDS(_ROOT_HALF))
        mantissa = builder.add(builder.and_(bits, _WORDS(_FRACTION)), _WORDS(_ROOT_HALF))
        exponent = builder.sitofp(builder.ashr(bits, _WORDS(52)), _REALS)
        return context.make_tuple(builder, pair, [builder.bitcast(mantissa, _REALS), exponent])

    return pair(value), lower


@compiled
def _minus_log(value: Any) -> Any:
    """By the series of 2 artanh((m - 1) / (m + 1)), to a relative 1e-15."""
    mantissa, exponent = _split(value)
    s = (mantissa - 1.0) / (mantissa + 1.0)
    z = s * s
    z2 = z * z
    even = 2.0 + z2 * (2 / 5 + z2 * (2 / 9 + z2 * (2 / 13 + z2 * (2 / 17))))
    odd = 2 / 3 + z2 * (2 / 7 + z2 * (2 / 11 + z2 * (2 / 15)))
    return -_LOG_2 * exponent - s * (even + z * odd)


@compiled
def draw_pairs(counters: Ints, skipped: int, uniforms: Floats, waits: Floats) -> None:
    """For each lane, after `skipped` pairs: a uniform number, and an independent exponential one of mean 1."""
    _draw_uniforms(counters, skipped * PAIR + STEP, waits)
    store(waits, 0, _minus_log(load(waits, 0)))
    _draw_uniforms(counters, skipped * PAIR + PAIR, uniforms)


class Stream(Struct):
    """The pairs of one trajectory, drawn a `BLOCK` ahead."""

    counters: Ints
    drawn: int
    uniforms: Floats
    waits: Floats
    used: int


def new_stream() -> Stream:
    return Stream(counters=[0] * WIDTH, uniforms=aligned_zeros(BLOCK), waits=aligned_zeros(BLOCK))


@compiled
def restart(stream: Stream, seed: int) -> None:
    for lane in range(WIDTH):
        stream.counters[lane] = seed + lane * PAIR
    stream.drawn, stream.used = 0, BLOCK


@compiled
def draw_block(stream: Stream) -> None:
    for at in range(0, BLOCK, WIDTH):
        draw_pairs(stream.counters, stream.drawn + at, offset(stream.uniforms, at), offset(stream.waits, at))
    stream.drawn, stream.used = stream.drawn + BLOCK, 0


@compiled
def next_pair(stream: Stream) -> int:
    """Its index in `uniforms` and `waits`."""
    if stream.used == BLOCK:
        draw_block(stream)
    stream.used += 1
    return stream.used - 1


@compiled
def draw_normals(stream: Stream, target: Floats, count: int) -> None:
    """A direction by the polar method, and a radius from an exponential. `target` has room for one more."""
    done = 0
    while done < count:
        x = 2.0 * stream.uniforms[next_pair(stream)] - 1.0
        at = next_pair(stream)
        y = 2.0 * stream.uniforms[at] - 1.0
        square = x * x + y * y
        scale = math.sqrt(2.0 * stream.waits[at] / square)
        target[done], target[done + 1] = x * scale, y * scale
        done += 2 * (square < 1.0)

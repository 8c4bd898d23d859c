"""Vectors of eight doubles for compiled code. LLVM maps them onto whatever the processor has."""

import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from dynspec.engines.native import Floats, compiled

WIDTH = 8
_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)


class _LanesType(types.Type):
    pass


_LANES = _LanesType("dynspec_lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def padded(count: int) -> int:
    return -(-count // WIDTH) * WIDTH


def aligned_zeros(count: int) -> Floats:
    """Zeros that start on a cache line and fill whole vectors."""
    memory = np.zeros(padded(count) + WIDTH)
    first = -memory.ctypes.data // 8 % WIDTH
    return memory[first : first + padded(count)]


def _address(builder: Any, pointer: Any, index: Any) -> Any:
    return builder.bitcast(builder.gep(pointer, [index]), _VECTOR.as_pointer())


def broadcast(builder: Any, value: Any) -> Any:
    if value.type == _VECTOR:
        return value
    first = builder.insert_element(_VECTOR(ir.Undefined), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))


@intrinsic
def load(_: Any, pointer: Any, index: Any) -> Any:
    """`pointer[index : index + WIDTH]`"""
    return _LANES(pointer, types.int64), lambda c, builder, s, a: builder.load(_address(builder, *a), align=8)


@intrinsic
def store(_: Any, pointer: Any, index: Any, value: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _address(builder, *arguments[:2]), align=8)
        return context.get_dummy_value()

    return types.void(pointer, types.int64, _LANES), lower


@intrinsic
def spread(_: Any, value: Any) -> Any:
    """One number in every lane."""
    return _LANES(types.float64), lambda c, builder, s, a: broadcast(builder, a[0])


@intrinsic
def magnitude(_: Any, value: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(_VECTOR, [_VECTOR])
        return builder.call(
            cgutils.get_or_insert_function(builder.module, kind, "llvm.fabs.v8f64"), arguments
        )

    return _LANES(_LANES), lower


def _choice(comparison: str, choices: Any) -> Any:
    @intrinsic
    def choose(_: Any, left: Any, right: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return builder.select(builder.fcmp_ordered(comparison, *arguments), *(choices or arguments))

        return _LANES(_LANES, _LANES), lower

    return choose


larger, smaller = _choice(">", None), _choice("<", None)
is_below = _choice("<", (_VECTOR([1.0] * WIDTH), _VECTOR([0.0] * WIDTH)))  # as 1 or 0


def _reduction(combine: Any) -> Any:
    @intrinsic
    def reduce(_: Any, value: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            parts = [builder.extract_element(arguments[0], ir.IntType(32)(lane)) for lane in range(WIDTH)]
            while half := len(parts) // 2:
                parts = [combine(builder, parts[i], parts[i + half]) for i in range(half)]
            return parts[0]

        return types.float64(_LANES), lower

    return reduce


total = _reduction(lambda builder, a, b: builder.fadd(a, b))
largest = _reduction(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))


def _define_arithmetic(instruction: str, *operators: Any) -> None:
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        operands = [broadcast(builder, argument) for argument in arguments]
        return getattr(builder, instruction)(*operands, flags=["contract"])

    def typer(left: Any, right: Any) -> Any:
        return _LANES if (left, right) in pairs else None

    pairs = [(_LANES, _LANES), (_LANES, types.float64), (types.float64, _LANES)]
    for each in operators:
        type_callable(each)(lambda context: typer)
        for pair in pairs:
            lower_builtin(each, *pair)(lower)


_define_arithmetic("fadd", operator.add, operator.iadd)
_define_arithmetic("fsub", operator.sub, operator.isub)
_define_arithmetic("fmul", operator.mul, operator.imul)
_define_arithmetic("fdiv", operator.truediv)


@compiled
def clear(target: Floats, count: int) -> None:
    for i in range(count):
        target[i] = 0.0


@compiled
def copy(target: Floats, source: Floats, count: int) -> None:
    """Whole vectors, as are the operations below."""
    for i in range(0, count, WIDTH):
        store(target, i, load(source, i))


@compiled
def add_scaled(target: Floats, weight: float, source: Floats, count: int) -> None:
    for i in range(0, count, WIDTH):
        store(target, i, load(target, i) + weight * load(source, i))


@compiled
def combine(target: Floats, weights: Floats, terms: int, rows: Floats, stride: int, count: int) -> None:
    """target = the weighted sum of the first `terms` rows. The target may be one of them."""
    for i in range(0, count, WIDTH):
        result = weights[0] * load(rows, i)
        for j in range(1, terms):
            result += weights[j] * load(rows, j * stride + i)
        store(target, i, result)


@compiled
def all_finite(values: Floats, count: int) -> bool:
    probe = spread(0.0)
    for i in range(0, count, WIDTH):
        probe += 0.0 * load(values, i)
    return total(probe) == 0.0

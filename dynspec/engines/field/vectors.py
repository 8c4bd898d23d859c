"""Formulas as LLVM code over vectors of cells. SymEngine compiles one cell at a time, which is 8 times slower."""

import functools
from collections.abc import Callable
from typing import Any

import symengine as se
from llvmlite import ir
from numba.core import cgutils

from dynspec.engines.lanes import WIDTH
from dynspec.engines.symbolic import Node

VECTOR, _TRUTHS = ir.VectorType(ir.DoubleType(), WIDTH), ir.VectorType(ir.IntType(1), WIDTH)
FUSED = ("contract",)
_RECIPROCALS = {"cot": "tan", "sec": "cos", "csc": "sin", "coth": "tanh", "sech": "cosh", "csch": "sinh"}
_C_NAMES = {"Gamma": "tgamma", "gamma": "tgamma", "loggamma": "lgamma"}
_COMPARISONS = {"LessThan": "<=", "StrictLessThan": "<"}
_LARGEST_PRODUCT = 64  # the highest power that is multiplied out


def constant(value: float) -> Any:
    return VECTOR([float(value)] * WIDTH)


def intrinsic(builder: Any, name: str, value: Any) -> Any:
    kind = ir.FunctionType(VECTOR, [VECTOR])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{WIDTH}f64")
    return builder.call(function, [value])


class Emitter:
    """What is the same in all cells is written `before` the loop, and the rest `within` it."""

    def __init__(self, before: Any, within: Any, uniform: set[Node], load: Callable[[Node], Any]) -> None:
        self._before, self._within, self._uniform, self._load = before, within, uniform, load
        self._done: dict[Node, Any] = {}

    def __call__(self, node: Node) -> Any:
        if node not in self._done:
            builder = self._before if node.free_symbols <= self._uniform else self._within
            self._done[node] = self._emit(builder, node)
        return self._done[node]

    def _emit(self, builder: Any, node: Node) -> Any:
        kind = type(node).__name__
        if node.is_Symbol:
            return self._load(node)
        if kind in ("BooleanTrue", "BooleanFalse"):
            return _TRUTHS([int(kind == "BooleanTrue")] * WIDTH)
        if not node.args:
            return constant(float(node) if node.is_real else float("nan"))
        if node.is_Pow:
            return self._power(builder, *node.args)
        parts = [self(part) for part in node.args]
        if node.is_Add or node.is_Mul:
            combine = builder.fadd if node.is_Add else builder.fmul
            return functools.reduce(functools.partial(combine, flags=FUSED), parts)
        if kind in ("And", "Or", "Xor"):
            return functools.reduce({"And": builder.and_, "Or": builder.or_, "Xor": builder.xor}[kind], parts)
        if kind == "Not":
            return builder.not_(parts[0])
        if kind in _COMPARISONS:
            return builder.fcmp_ordered(_COMPARISONS[kind], *parts)
        if kind == "Piecewise":
            result = constant(float("nan"))
            for value, condition in zip(parts[-2::-2], parts[::-2], strict=True):
                result = builder.select(condition, value, result)
            return result
        return _function(builder, kind, *parts)

    def _power(self, builder: Any, base: Node, exponent: Node) -> Any:
        if base == se.E:
            return _function(builder, "exp", self(exponent))
        if not (
            exponent.is_Number and abs(float(exponent)) <= _LARGEST_PRODUCT and float(2 * exponent) % 1 == 0
        ):
            return _function(builder, "pow", self(base), self(exponent))
        whole, has_root = divmod(abs(round(2 * float(exponent))), 2)
        square = self(base)
        result = intrinsic(builder, "sqrt", square) if has_root else constant(1)
        for bit in range(whole.bit_length()):
            result = builder.fmul(result, square) if whole >> bit & 1 else result
            square = builder.fmul(square, square)
        return builder.fdiv(constant(1), result) if exponent < 0 else result


def _function(builder: Any, name: str, *arguments: Any) -> Any:
    if name == "floor":
        return intrinsic(builder, name, arguments[0])
    if name in _RECIPROCALS:
        return builder.fdiv(constant(1), _function(builder, _RECIPROCALS[name], *arguments))
    if name[1:] in _RECIPROCALS:
        return _function(builder, "a" + _RECIPROCALS[name[1:]], builder.fdiv(constant(1), arguments[0]))
    kind = ir.FunctionType(ir.DoubleType(), [ir.DoubleType()] * len(arguments))
    function = cgutils.get_or_insert_function(builder.module, kind, _C_NAMES.get(name, name))
    result = VECTOR(ir.Undefined)
    for lane in map(ir.IntType(32), range(WIDTH)):
        value = builder.call(function, [builder.extract_element(each, lane) for each in arguments])
        result = builder.insert_element(result, value, lane)
    return result

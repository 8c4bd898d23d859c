"""The functions and constants that a formula may use without declaring them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import sympy

from dynspec.problem import Expr, hyperbolic
from dynspec.problem.expressions import (
    ZERO,
    applied,
    as_number,
    compare,
    extreme,
    piecewise,
    power,
    substitute,
    truncate,
)


@dataclass(frozen=True)
class Function:
    usage: str
    accepts: Callable[[int], bool]
    build: Callable[..., Expr]
    size: int = 0  # of a declared one: see `formula.written_size`


def _numeric(
    usage: str, build: Callable[..., Expr], accepts: Callable[[int], bool] | None = None
) -> Function:
    def apply(*arguments: Expr) -> Expr:
        return applied(build, *map(as_number, arguments))

    return Function(usage, accepts or (lambda count: count == usage.count(",") + 1), apply)


def user_function(arguments: Sequence[str], body: Expr) -> Function:
    def apply(*values: Expr) -> Expr:
        return substitute(body, dict(zip(arguments, values, strict=True)))

    return _numeric(", ".join(arguments), apply, lambda count: count == len(arguments))


def logarithm(value: Expr, base: Expr | None = None) -> Expr:
    natural = -sympy.oo if value.is_zero else sympy.log(value)
    return natural if base is None else natural / sympy.log(base)


def _gamma(value: Expr) -> Expr:
    return applied(sympy.gamma, sympy.Float(value) if value.is_Number else value)


def _piecewise(*arguments: Expr) -> Expr:
    return piecewise(zip(arguments[:-1:2], arguments[1::2], strict=True), arguments[-1])


_TRIGONOMETRIC = [
    name + suffix for name in ("sin", "cos", "tan", "cot", "sec", "csc") for suffix in ("", "h")
]

BUILT_IN: dict[str, Function] = {
    **{
        name: _numeric("x", getattr(hyperbolic, name, getattr(sympy, name)))
        for name in (*_TRIGONOMETRIC, "exp", "sqrt", "sign", "erf")
    },
    **{
        arc + name: _numeric("x", getattr(sympy, "a" + name))
        for name in _TRIGONOMETRIC
        for arc in ("a", "arc")
    },
    "abs": _numeric("x", sympy.Abs),
    "floor": _numeric("x", sympy.floor),
    "ceil": _numeric("x", sympy.ceiling),
    "ceiling": _numeric("x", sympy.ceiling),
    "factorial": _numeric("x", lambda x: _gamma(x + 1)),
    "ln": _numeric("x", logarithm),
    "log": _numeric("x) or log(x, base", logarithm, lambda count: count in (1, 2)),
    "log2": _numeric("x", lambda x: logarithm(x, 2)),
    "log10": _numeric("x", lambda x: logarithm(x, 10)),
    "pow": _numeric("x, exponent", power),
    "mod": _numeric("x, divisor", lambda x, divisor: x - divisor * sympy.floor(x / divisor)),
    "rem": _numeric("x, divisor", lambda x, divisor: x - divisor * truncate(x / divisor)),
    "step": _numeric("x", lambda x: as_number(compare(">=", x, ZERO))),
    "min": _numeric("x, y, ...", lambda *values: extreme(sympy.Min, values), lambda count: count >= 1),
    "max": _numeric("x, y, ...", lambda *values: extreme(sympy.Max, values), lambda count: count >= 1),
    "piecewise": Function("value, condition, ..., otherwise", lambda count: count % 2 == 1, _piecewise),
}

CONSTANTS: dict[str, Expr] = {"pi": sympy.pi, "inf": sympy.oo, "true": sympy.true, "false": sympy.false}

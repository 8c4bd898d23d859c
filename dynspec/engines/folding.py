"""Operations on numbers that SymEngine would do exactly, however long that takes: 9^9^9 has 370 million digits."""

import math
import operator
from functools import lru_cache
from typing import Any

import numpy as np
import symengine as se
from symengine.lib import symengine_wrapper

from dynspec.problem.expressions import (
    GLUE,
    LARGEST_EXACT_EXPONENT,
    LARGEST_EXACT_RESULT,
    LARGEST_SHARED_EXPONENT,
    needs_glue,
)

Node = Any  # a SymEngine expression

_LARGEST_GAMMA = 171  # beyond it, a double overflows
_KINDS = (se.Pow, se.floor, symengine_wrapper.Gamma, se.loggamma)


def _is_within(node: Node, largest: int) -> bool:
    return node.is_Rational and abs(node.p) <= largest and node.q <= largest


def _double(number: Node) -> Node:
    try:
        return se.RealDouble(int(number.p) / int(number.q))
    except OverflowError:
        return se.RealDouble(math.inf if number > 0 else -math.inf)


def rounded(node: Node, largest: int = LARGEST_EXACT_RESULT) -> Node:
    """With its coefficient and its whole exponents as doubles, if they have grown long."""
    factors = node.args if node.is_Mul else (node,)
    shortened = [_shortened(each, largest) for each in factors]
    return node if all(map(operator.is_, shortened, factors)) else se.Mul(*shortened)


def _shortened(factor: Node, largest: int) -> Node:
    if factor.is_Pow:  # the exponents of nested powers multiply, and compiled code keeps only 32 bits of one
        base, exponent = factor.args
        is_long = exponent.is_Integer and not _is_within(exponent, LARGEST_EXACT_EXPONENT)
        return se.Pow(base, _double(exponent)) if is_long else factor
    return _double(factor) if factor.is_Rational and not _is_within(factor, largest) else factor


def _is_real(node: Node) -> bool:
    return node.is_Rational or isinstance(node, se.RealDouble)


def power(base: Node, exponent: Node) -> Node:
    if base.is_Mul and _is_real(exponent) and _is_real(base.args[0]):
        base += GLUE if needs_glue(float(rounded(base.args[0])), float(rounded(exponent))) else 0
    largest = LARGEST_SHARED_EXPONENT if base.is_Mul and exponent.is_Integer else LARGEST_EXACT_EXPONENT
    if _is_within(exponent, largest) and not (base == 0 and exponent < 0):
        return rounded(se.Pow(rounded(base), exponent))
    exponent = _double(exponent) if exponent.is_Rational else exponent
    if isinstance(exponent, se.RealDouble) and _is_real(base):
        with np.errstate(all="ignore"):  # SymEngine would make (-1)^100.0 and 0^-1 complex
            return se.RealDouble(float(np.power(float(rounded(base)), float(exponent))))
    return se.Pow(rounded(base, 1) if base.is_Mul else base, exponent)


def total(*terms: Node) -> Node:
    return rounded(se.Add(*terms))


def product(*factors: Node) -> Node:
    """SymEngine ends the process over 2.5^(x + 1) * 2.5^-x, so powers of one number are joined here."""
    flat = [part for each in factors for part in (each.args if each.is_Mul else (each,))]
    bases = [each.args[0] for each in flat if each.is_Pow and each.args[0].is_Number]
    if len(set(bases)) == len(bases):
        return rounded(se.Mul(*factors))
    exponents = {
        base: [each.args[1] for each in flat if each.is_Pow and each.args[0] == base] for base in bases
    }
    others = (each for each in flat if not (each.is_Pow and each.args[0] in exponents))
    return rounded(se.Mul(*others, *(power(base, se.Add(*parts)) for base, parts in exponents.items())))


def floor(argument: Node) -> Node:
    """SymEngine ends the process when it is asked for the floor of an infinite or undefined double."""
    is_endless = isinstance(argument, se.RealDouble) and not math.isfinite(argument)
    return argument if is_endless else rounded(se.floor(argument))


def gamma(kind: Any, argument: Node) -> Node:
    """`kind` is the function or its logarithm."""
    is_inexact = argument.is_Rational and not (argument > 0 and _is_within(argument, _LARGEST_GAMMA))
    return rounded(kind(_double(argument) if is_inexact else argument))


@lru_cache(maxsize=1 << 14)  # each experiment asks again
def hazards(node: Node) -> list[tuple[Node, tuple[Node, ...]]]:
    """The parts that must be `rebuilt`, as numbers for their symbols could make them endless; with their arguments."""

    def is_harmless(part: Node) -> bool:
        if not isinstance(part, se.Pow):
            return False
        base, exponent = part.args
        is_small = _is_within(exponent, LARGEST_EXACT_EXPONENT)
        return base == se.E or (is_small and (exponent == -1 or base.is_Symbol or not base.atoms(se.Pow)))

    return [(part, part.args) for part in node.atoms(*_KINDS) if not is_harmless(part)]


@lru_cache(maxsize=1 << 14)
def rebuilt(hazard: Node, *arguments: Node) -> Node:
    if arguments == hazard.args:
        return hazard
    if isinstance(hazard, se.Pow):
        return power(*arguments)
    if isinstance(hazard, se.floor):
        return floor(*arguments)
    return gamma(se.loggamma if isinstance(hazard, se.loggamma) else se.gamma, *arguments)

"""From SymPy to SymEngine, and derivatives that SymEngine can compile."""

import itertools
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import symengine as se
import sympy
from symengine.lib import symengine_wrapper

from dynspec.engines import folding
from dynspec.engines.folding import Node
from dynspec.problem import TIME, Expr

_ZERO = se.Integer(0)
_NAN = se.RealDouble(float("nan"))
_NOT_REAL = (symengine_wrapper.ComplexBase, symengine_wrapper.ComplexInfinity)
_SHIFT = 10  # the polygamma series are summed this far out, where they reach double precision
_MOST_AT_ONCE = 32  # operands of a product or a maximum; more are halved, as each would be paired with all
_ARITHMETIC = {sympy.Add: folding.total, sympy.Mul: folding.product}
_CONNECTIVES = {sympy.And: se.And, sympy.Or: se.Or, sympy.Not: se.Not, sympy.Xor: se.Xor}


def variable(name: str) -> Node:
    # The prefix keeps a user's x0 apart from the x0 that SymEngine gives a common subexpression.
    return se.Symbol("$" + name)


def name_of(node: Node) -> str:
    return node.name[1:]


CLOCK = variable(TIME.name)


def choose(branches: Sequence[tuple[Node, Node]], otherwise: Node) -> Node:
    return se.Piecewise(*branches, (otherwise, True)) if branches else otherwise


def replace(node: Node, values: Mapping[Node, Node]) -> Node:
    """Substitute for symbols, at a cost that does not grow with the size of `values`."""
    return _replace(node, values, {})


def _replace(node: Node, values: Mapping[Node, Node], rebuilt: dict[Node, Node]) -> Node:
    if node.is_Symbol:
        return values.get(node, node)
    used = {free: values[free] for free in node.free_symbols if free in values}
    if all(value.is_Symbol for value in used.values()):
        return node.xreplace(used) if used else node
    has_numbers = any(value.is_Number for value in used.values())
    for part, olds in folding.hazards(node):
        if part not in rebuilt:
            rebuilt[part] = folding.rebuilt(part, *(_replace(each, values, rebuilt) for each in olds))
        used[part] = rebuilt[part]
    if not has_numbers:
        return folding.rounded(node.xreplace(used))
    with suppress(RuntimeError):  # a comparison of what is not real
        exact = node.xreplace(used)
        if not exact.atoms(*_NOT_REAL):
            return folding.rounded(exact)
    with suppress(RuntimeError):  # as the processor has it: 1/0 is infinite, and sqrt(-1) not a number
        rounded = node.xreplace({s: se.RealDouble(float(v)) if v.is_Rational else v for s, v in used.items()})
        return rounded.xreplace(dict.fromkeys(rounded.atoms(*_NOT_REAL), _NAN))
    return _NAN


class Lowering:
    """Translates formulas, writing the definitions out. Subclasses decide how comparisons are made."""

    def __init__(self, definitions: Mapping[str, Expr]) -> None:
        self._definitions = definitions
        self._done: dict[Expr, Node] = {}

    def __call__(self, formula: Expr) -> Node:
        node = self._done.get(formula)
        if node is None:
            node = self._done[formula] = self._translate(formula)
        return node

    def exceeds(self, left: Node, right: Node, *, strictly: bool, continuous: bool = False) -> Node:
        """`continuous` says that the formula around the comparison has a kink there, not a jump."""
        return se.Lt(right, left) if strictly else se.Le(right, left)

    def floor(self, argument: Node) -> Node:
        return folding.floor(argument)

    def _translate(self, formula: Expr) -> Node:
        if formula.is_Symbol:
            while formula.is_Symbol and formula.name in self._definitions:  # other names add no depth
                formula = self._definitions[formula.name]
            return variable(formula.name) if formula.is_Symbol else self(formula)
        if formula.is_Integer:
            return se.Integer(formula.p)
        if formula in (sympy.true, sympy.false):
            return se.true if formula is sympy.true else se.false
        if formula.is_Atom:
            return se.RealDouble(float(formula) if formula.is_extended_real else float("nan"))
        if formula.is_Piecewise:
            branches = [(self(value), self(condition)) for value, condition in formula.args]
            return choose(branches, _NAN)
        arguments = [self(argument) for argument in formula.args]
        kind = type(formula)
        if kind is sympy.Pow:
            is_root = formula.exp in (sympy.S.Half, -sympy.S.Half)
            return folding.power(arguments[0], se.Rational(formula.exp.p, 2) if is_root else arguments[1])
        if kind in _ARITHMETIC:
            return _ARITHMETIC[kind](*arguments)
        if kind in _CONNECTIVES:
            return _CONNECTIVES[kind](*arguments)
        if formula.is_Relational:
            return self._relation(formula.rel_op, *arguments)
        return self._function(kind.__name__, arguments)

    def _relation(self, operator: str, left: Node, right: Node) -> Node:
        if operator in ("==", "!="):
            equal = se.And(
                self.exceeds(left, right, strictly=False), self.exceeds(right, left, strictly=False)
            )
            return equal if operator == "==" else se.Not(equal)
        high, low = (left, right) if operator[0] == ">" else (right, left)
        return self.exceeds(high, low, strictly=len(operator) == 1)

    def _function(self, name: str, arguments: list[Node]) -> Node:
        x = arguments[0]
        match name:
            case "ITE":
                return se.Or(se.And(x, arguments[1]), se.And(se.Not(x), arguments[2]))
            case "Abs":
                return self._extreme([x, -x], 1)
            case "Max" | "Min":
                return self._extreme(arguments, 1 if name == "Max" else -1)
            case "sign":
                above, below = self.exceeds(x, _ZERO, strictly=True), self.exceeds(_ZERO, x, strictly=True)
                return choose([(se.Integer(1), above), (se.Integer(-1), below)], _ZERO)
            case "floor":
                return self.floor(x)
            case "ceiling":
                return -self.floor(-x)
            case "re" | "im":  # SymPy splits abs(exp(x)) this way; all our values are real
                return x if name == "re" else _ZERO
            case "AccumulationBounds":  # SymPy's sin(inf)
                return _NAN
            case "gamma" | "loggamma":
                return folding.gamma(getattr(se, name), x)
            case "trigamma":
                return _trigamma(x)
        return getattr(symengine_wrapper, name)(*arguments)

    def _extreme(self, values: list[Node], sign: int) -> Node:
        if len(values) > _MOST_AT_ONCE:
            values = [self._extreme(half, sign) for half in _halves(values)]

        def wins(i: int) -> Node:
            pairs = ((sign * values[i], sign * rival) for rival in values[i + 1 :])
            return se.And(*(self.exceeds(*pair, strictly=False, continuous=True) for pair in pairs))

        return choose([(values[i], wins(i)) for i in range(len(values) - 1)], values[-1])


def _halves(operands: Sequence[Node]) -> tuple[list[Node], list[Node]]:
    return list(operands[: len(operands) // 2]), list(operands[len(operands) // 2 :])


def _digamma(x: Node) -> Node:
    z = x + _SHIFT
    series = 1 / (12 * z**2) - 1 / (120 * z**4) + 1 / (252 * z**6) - 1 / (240 * z**8) + 1 / (132 * z**10)
    return se.log(z) - 1 / (2 * z) - series - se.Add(*(1 / (x + k) for k in range(_SHIFT)))


def _trigamma(x: Node) -> Node:
    z = x + _SHIFT
    series = 1 / (6 * z**3) - 1 / (30 * z**5) + 1 / (42 * z**7) - 1 / (30 * z**9) + 5 / (66 * z**11)
    return 1 / z + 1 / (2 * z**2) + series + se.Add(*((x + k) ** -2 for k in range(_SHIFT)))


def _own_rule(node: Node) -> list[Node] | None:
    """The derivatives by each argument, where SymEngine's would not compile or would be NaN at 0."""
    if isinstance(node, se.Pow):
        base, exponent = node.args
        if exponent.is_Number or base == se.E:
            return None
        return [exponent * base ** (exponent - 1), choose([(node * se.log(base), se.Lt(0, base))], _ZERO)]
    if isinstance(node, se.floor):
        return [_ZERO]
    return [_digamma(node.args[0]) * (node if isinstance(node, symengine_wrapper.Gamma) else 1)]


def _unmasked(node: Node, parts: Mapping[Node, Node]) -> Node:
    return node.xreplace({free: parts[free] for free in node.free_symbols if free in parts})


@dataclass(frozen=True)
class Jacobian:
    """Derivatives that are not identically zero, by row."""

    start: list[int]
    column: list[int]
    entries: list[Node]


class Differentiator:
    """Differentiates by the keys of `columns`, term by term, and remembers the terms that it has seen."""

    def __init__(self, columns: Mapping[Node, int]) -> None:
        self._columns = columns
        self._known: dict[Node, dict[Node, Node]] = {}

    def jacobian(self, rows: Sequence[Node]) -> Jacobian:
        found = [sorted((self._columns[s], d) for s, d in self.partials(row).items()) for row in rows]
        flat = list(itertools.chain.from_iterable(found))
        start = [0, *itertools.accumulate(map(len, found))]
        return Jacobian(start, [column for column, _ in flat], [entry for _, entry in flat])

    def partials(self, node: Node) -> dict[Node, Node]:
        if node not in self._known:
            parts: dict[Node, list[Node]] = defaultdict(list)
            for factor, inner in self._chain(node, parts):
                for free, derivative in self.partials(inner).items():
                    parts[free].append(factor * derivative)
            summed = {free: terms[0] if len(terms) == 1 else se.Add(*terms) for free, terms in parts.items()}
            self._known[node] = {free: d for free, d in summed.items() if d != _ZERO}
        return self._known[node]

    def _chain(self, node: Node, direct: dict[Node, list[Node]]) -> list[tuple[Node, Node]]:
        """Add the direct derivatives to `direct`; return the (factor, part) pairs that the chain rule needs."""
        wanted = [free for free in node.free_symbols if free in self._columns]
        if not wanted:
            return []
        if node.is_Add:
            return [(1, term) for term in node.args]
        if node.is_Mul and node.args[0].is_Number:
            return [(node.args[0], se.Mul(*node.args[1:]))]
        if node.is_Mul and len(node.args) > _MOST_AT_ONCE:
            left, right = (se.Mul(*half) for half in _halves(node.args))
            return [(left, right), (right, left)]
        special = sorted(node.atoms(se.Pow, se.floor, symengine_wrapper.Gamma, se.loggamma), key=hash)
        rules = {part: rule for part in special if (rule := _own_rule(part))}
        masks = {part: se.Symbol(f"mask{i}") for i, part in enumerate(rules)}
        masked = node.xreplace(masks) if masks else node
        unmask = {mask: part for part, mask in masks.items()}
        for free in wanted:
            direct[free].append(_unmasked(masked.diff(free), unmask) if masks else masked.diff(free))
        return [
            (_unmasked(masked.diff(masks[part]), unmask) * slope, argument)
            for part, rule in rules.items()
            for slope, argument in zip(rule, part.args, strict=True)
        ]

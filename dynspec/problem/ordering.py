"""Order named formulas by what they use, and bound their written-out size."""

import graphlib
from collections.abc import Mapping

import sympy

from dynspec.problem import limits
from dynspec.problem.errors import Location, SpecError, bad_input
from dynspec.problem.expressions import Expr, names_in
from dynspec.problem.recursion import make_room


def in_dependency_order(formulas: Mapping[str, Expr], locations: Mapping[str, Location]) -> dict[str, Expr]:
    """The same formulas, each after those that it uses. Refuses cycles and runaway expansion."""
    uses = {name: sorted(formulas.keys() & names_in(formula)) for name, formula in formulas.items()}
    try:
        order = list(graphlib.TopologicalSorter(uses).static_order())
    except graphlib.CycleError as error:
        cycle = error.args[1][::-1]
        raise bad_input(
            f"circular definition: {' -> '.join(cycle)}",
            locations.get(cycle[0]),
            "Give one of them a formula that does not use the others.",
        ) from None
    ordered = {name: formulas[name] for name in order}
    Extents().define(ordered, locations)
    return ordered


class Extents:
    """The size and depth of formulas when written out in full. Each part is measured only once."""

    def __init__(self) -> None:
        self._named: dict[str, tuple[int, int]] = {}
        self._known: dict[int, tuple[int, int]] = {}
        self._kept: list[Expr] = []  # so that no other part takes over a known id

    def define(self, ordered: Mapping[str, Expr], locations: Mapping[str, Location]) -> None:
        """From now on, these names stand for their formulas."""
        for name, formula in ordered.items():
            self.check(formula, f"'{name}'", locations.get(name))
            self._named[name] = self._of(formula)

    def check(self, formula: Expr, what: str, location: Location | None) -> None:
        size, depth = self._of(formula)
        if size > limits.EXPANDED_TERMS or depth > limits.EXPANDED_DEPTH:
            raise too_large(what, location)
        make_room(depth)

    def _of(self, part: Expr) -> tuple[int, int]:
        if not part.args:
            return self._named.get(part.name, (1, 1)) if part.is_Symbol else (1, 1)
        if id(part) not in self._known:
            sizes, depths = zip(*map(self._of, part.args), strict=True)
            self._known[id(part)] = (1 + _uses(part) * sum(sizes), 1 + max(depths))
            self._kept.append(part)
        return self._known[id(part)]


def _uses(part: Expr) -> int:
    """How often an engine writes each operand, as it turns these functions into cases."""
    if isinstance(part, sympy.Max | sympy.Min):
        return len(part.args)
    return 4 if isinstance(part, sympy.Abs) else 2 if isinstance(part, sympy.sign) else 1


def too_large(what: str, location: Location | None) -> SpecError:
    return bad_input(
        f"written out in full, {what} has over {limits.EXPANDED_TERMS:,} terms or {limits.EXPANDED_DEPTH} levels",
        location,
        "Simplify it, or the definitions and functions that it is built from.",
    )

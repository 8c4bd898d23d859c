"""Order named formulas by what they use, and bound their written-out size."""

import graphlib
from collections.abc import Mapping

from dynspec.problem import limits
from dynspec.problem.errors import Location, bad_input
from dynspec.problem.expressions import Expr, names_in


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
    extents: dict[str, tuple[int, int]] = {}
    for name in order:
        extents[name] = checked_extent(formulas[name], extents, f"'{name}'", locations.get(name))
    return {name: formulas[name] for name in order}


def checked_extent(
    formula: Expr, named: Mapping[str, tuple[int, int]], what: str, location: Location | None
) -> tuple[int, int]:
    """The size and depth of a formula written out in full, if they are within the limits."""
    known: dict[int, tuple[int, int]] = {}

    def extent(node: Expr) -> tuple[int, int]:
        if not node.args:
            return named.get(node.name, (1, 1)) if node.is_Symbol else (1, 1)
        if id(node) not in known:
            sizes, depths = zip(*map(extent, node.args), strict=True)
            known[id(node)] = (1 + sum(sizes), 1 + max(depths))
        return known[id(node)]

    size, depth = extent(formula)
    if size > limits.EXPANDED_TERMS or depth > limits.EXPANDED_DEPTH:
        raise bad_input(
            f"written out in full, {what} has over {limits.EXPANDED_TERMS:,} terms or {limits.EXPANDED_DEPTH} levels",
            location,
            "Simplify the definitions and functions that it is built from.",
        )
    return size, depth

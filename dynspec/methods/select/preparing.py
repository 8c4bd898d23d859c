"""The other files that `select` names, which are read along with the spec."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from dynspec.formats.document import Node, read_document
from dynspec.formats.files import named_path
from dynspec.formats.origin import Layers, Origin
from dynspec.formats.petab.selection import Row, Selection, read_selection
from dynspec.methods.base import Flaws
from dynspec.methods.select.options import SelectOptions, Strategy
from dynspec.methods.select.space import Candidate, Family, Setting, Space, Subspace, space_of
from dynspec.methods.select.terms import acting, switched_off, term_flaws
from dynspec.methods.shared import variants
from dynspec.methods.shared.criteria import aicc
from dynspec.methods.shared.splits import training
from dynspec.problem import Problem, SpecError
from dynspec.problem.errors import listing

_STRATEGIES: dict[str, Strategy] = {
    "brute_force": "exhaustive",
    "forward": "forward",
    "backward": "backward",
    "lateral": "lateral",
    "famos": "both",
}
_NOT_FAMOS = "in place of FAMoS, whose critical and swap sets hold, but not its scheme or its jumps"


def prepare(options: SelectOptions, node: Node, origin: Origin) -> dict[str, variants.Variant] | Space | None:
    prepared: dict[str, variants.Variant] | Space | None = None
    if options.petab_select is not None:
        try:
            space = prepared = _petab_select(node.find("petab_select"), origin)
        except SpecError as error:
            origin.mistakes.absorb(error)
            return None
        if (
            "lateral" in (options.search, space.strategy if options.search == "auto" else "")
            and not space.first
        ):
            remedy = "Give a 'predecessor_model' under 'candidate_space_arguments'."
            origin.mistakes.add("a lateral search needs a model to begin from", node.named_at, remedy)
    else:
        listed = prepared = variants.prepare(options, node, origin)
        problems = [each.problem(origin.problem) for each in listed.values()]
        for keys, message, remedy in term_flaws(options.stated_terms, problems) if problems else ():
            origin.mistakes.add(message, node.find(*keys).named_at, remedy)
        space = space_of(listed or {"": variants.Variant()}, options.terms_of(origin.problem), origin.problem)
    for keys, message, remedy in space_flaws(options, space, origin.problem):
        origin.mistakes.add(message, node.find(*keys).named_at, remedy)
    return prepared


def space_flaws(options: SelectOptions, space: Space, problem: Problem) -> Flaws:
    strategy = space.strategy if options.search == "auto" else options.search
    if strategy == "exhaustive" and space.size > options.max_models:
        count = f"{space.size:,}" if space.size < 10**12 else "over a trillion"
        message = f"there are {count} models, and 'max_models' is {options.max_models:,}"
        yield ("search",), message, "Raise it, or use 'search: both'."
    measured = len(training(problem).measurements)
    is_scored = (aicc(0.0, each, measured) < math.inf for each in _fewest_parameters(space, problem))
    if measured and (options.criterion or space.criterion) == "AICc" and not any(is_scored):
        message = f"the measurements ({measured}) are too few for the AICc of any model"
        remedy = "It needs two more than there are parameters. Fix some parameters, or use 'criterion: AIC'."
        yield ("criterion",), message, remedy


def _fewest_parameters(space: Space, problem: Problem) -> Iterator[int]:
    """Of each subspace, with all switched off that can be."""
    for family in space.families:
        for subspace in family.subspaces:
            settings = tuple(min(rivals, key=lambda each: each.is_on) for rivals in subspace.terms)
            least = switched_off(
                family.variant.whole(problem), family.off(Candidate(family.name, settings, ""))
            )
            yield len(least.estimated.keys() if space.counts_idle else least.estimated.keys() & acting(least))


def _petab_select(named: Node, origin: Origin) -> Space:
    path = named_path(named.folder, str(named.value))
    selection = read_selection(origin.files, read_document(origin.files, path, origin.mistakes, named.at))
    families, first = list[Family](), None
    for name, basis in selection.bases.items():
        own = _adjusted(basis.problem, origin)
        if difference := variants.data_difference(origin.problem, own):
            remedy = "Models can only be compared on the same measurements."
            origin.mistakes.add(f"'{basis.named}' has other data: {difference}", basis.at, remedy)
        if held := [
            each for each in basis.problem.estimated if each not in own.estimated and each in basis.varied
        ]:
            message = f"the spec fixes {listing(held)}, which the model space estimates"
            origin.mistakes.add(
                message, origin.layers.tree.find("parameters", held[0]).named_at, "Remove it."
            )
        subspaces = [_subspace(row, selection) for row in selection.rows if row.basis == name]
        key = str(len(families))  # a path would tie the checkpoints to the folder
        families.append(
            Family(key, variants.Variant(own), subspaces, selection.critical, selection.swappable)
        )
        if (row := selection.predecessor) and row.basis == name:
            (only,) = Family(key, variants.Variant(), [_subspace(row, selection)]).models()
            first = _as_listed(only, families[-1])
    note = _NOT_FAMOS if selection.method == "famos" else "as the PEtab Select problem asks"
    strategy = _STRATEGIES[selection.method]
    patience = 2 if strategy == "both" else None
    return Space(families, selection.criterion, strategy, first, patience, selection.max_steps, True, note)


def _as_listed(model: Candidate, family: Family) -> Candidate:
    """Under the name that the model space gives it, if it is part of that."""
    for subspace in family.subspaces:
        if all(each in rivals for each, rivals in zip(model.settings, subspace.terms, strict=True)):
            return replace(model, name=subspace.title(model.settings))
    return model


def _adjusted(problem: Problem, origin: Origin) -> Problem:
    """With the spec's `solver` and, if that only adjusts a PEtab problem, its `parameters`."""
    tree = origin.layers.tree
    kept = ("solver",) if "model" in tree.entries else ("solver", "parameters")
    entries = {key: node for key, node in tree.entries.items() if key in kept}
    if stated := entries.get("parameters"):
        own = {name: node for name, node in stated.entries.items() if name in problem.parameters}
        entries["parameters"] = replace(stated, value=own)
    return origin.read(Layers(problem.name, replace(tree, value=entries), problem))


def _subspace(row: Row, selection: Selection) -> Subspace:
    return Subspace(
        row.name, [_settings(term, values, selection.members) for term, values in row.values.items()]
    )


def _settings(
    term: str, values: Sequence[float | None], members: Mapping[str, Sequence[str]]
) -> list[Setting]:
    names = members.get(term, [term])
    return [
        Setting(term) if value is None else Setting(term, False, tuple((name, value) for name in names))
        for value in values
    ]

"""The models among which `select` chooses. They are enumerated lazily, as there may be very many."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations, product

from dynspec.methods.select.options import Strategy
from dynspec.methods.select.terms import Off, resolved
from dynspec.methods.shared.criteria import Criterion
from dynspec.methods.shared.variants import Variant
from dynspec.problem import Problem


@dataclass(frozen=True)
class Setting:
    """One state of a term."""

    term: str
    is_on: bool = True
    fix: tuple[tuple[str, float], ...] = ()
    without: tuple[str, ...] = ()


@dataclass(frozen=True)
class Candidate:
    family: str
    settings: tuple[Setting, ...]
    name: str = field(compare=False)

    @property
    def on(self) -> list[str]:
        return [each.term for each in self.settings if each.is_on]


@dataclass(frozen=True)
class Subspace:
    """Every combination of one setting for each term."""

    name: str
    terms: Sequence[Sequence[Setting]]

    @property
    def size(self) -> int:
        return math.prod(map(len, self.terms))

    @property
    def may(self) -> list[str]:
        """The terms that can be on."""
        return [each[0].term for each in self.terms if any(setting.is_on for setting in each)]

    @property
    def must(self) -> list[str]:
        return [each[0].term for each in self.terms if all(setting.is_on for setting in each)]

    def title(self, settings: Sequence[Setting]) -> str:
        parts = [
            each.term if each.is_on else f"{each.term}={each.fix[0][1]:g}"
            for each, rivals in zip(settings, self.terms, strict=True)
            if (len(rivals) > 1 if each.is_on else sum(not rival.is_on for rival in rivals) > 1)
        ]
        terms = " + ".join(parts) or ("no terms" if self.size > 1 or not self.name else "")
        return ": ".join(filter(None, (self.name, terms)))


@dataclass(frozen=True)
class Family:
    """Models that come from one problem. Its subspaces have the same terms, in the same order."""

    name: str
    variant: Variant
    subspaces: Sequence[Subspace]
    critical: Sequence[Sequence[str]] = ()  # a model has at least one term of each
    swappable: Sequence[Sequence[str]] = ()  # if there are any, a swap stays within one

    def off(self, candidate: Candidate) -> Off:
        fix = {name: value for each in candidate.settings for name, value in each.fix}
        without = (name for each in candidate.settings for name in each.without)
        return Off({**self.variant.fix, **fix}, (*self.variant.without, *without))

    def models(self) -> Iterator[Candidate]:
        for subspace in self.subspaces:
            yield from self._among(subspace, subspace.terms)

    def smallest(self) -> Iterator[Candidate]:
        for size in range(len(self.subspaces[0].terms) + 1):
            if next(self.steps((), size, 0), None):
                return self.steps((), size, 0)
        return iter(())

    def largest(self) -> Iterator[Candidate]:
        most = max(len(each.may) for each in self.subspaces)
        for subspace in (each for each in self.subspaces if len(each.may) == most):
            yield from self._with(subspace, subspace.may)

    def steps(self, on: Collection[str], added: int, removed: int) -> Iterator[Candidate]:
        """The models that have so many terms beside those that are `on`, and lack so many of them."""
        for subspace in self.subspaces:
            may, must = subspace.may, subspace.must
            free = [name for name in may if name not in must]
            more, fewer = added - len(set(must).difference(on)), removed - len(set(on).difference(may))
            if more < 0 or fewer < 0:
                continue
            for new in combinations([name for name in free if name not in on], more):
                for gone in combinations([name for name in free if name in on], fewer):
                    chosen = {*must, *new, *(name for name in free if name in on and name not in gone)}
                    changed = chosen.symmetric_difference(on)
                    if not (added and removed and self.swappable) or any(
                        map(changed.issubset, self.swappable)
                    ):
                        yield from self._with(subspace, chosen)

    def _with(self, subspace: Subspace, on: Collection[str]) -> Iterator[Candidate]:
        narrowed = [[each for each in rivals if each.is_on == (each.term in on)] for rivals in subspace.terms]
        return self._among(subspace, narrowed)

    def _among(self, subspace: Subspace, terms: Sequence[Sequence[Setting]]) -> Iterator[Candidate]:
        for settings in product(*terms):
            candidate = Candidate(self.name, settings, subspace.title(settings))
            if not any(map(set(candidate.on).isdisjoint, self.critical)):
                yield candidate


@dataclass(frozen=True)
class Space:
    """The fields after the first are what a PEtab Select problem adds."""

    families: Sequence[Family]
    criterion: Criterion = "AICc"
    strategy: Strategy = "auto"
    first: Candidate | None = None  # where a stepwise search begins
    patience: int | None = 2  # how many sizes of step are tried before it ends; None: all
    longest_step: int | None = None
    counts_idle: bool = False  # whether parameters count that have no effect on the likelihood
    note: str = ""  # on the strategy

    @property
    def size(self) -> int:
        return sum(each.size for family in self.families for each in family.subspaces)


def space_of(variants: Mapping[str, Variant], terms: Mapping[str, Off], problem: Problem) -> Space:
    """Each variant, with each combination of the terms that it has."""
    families = []
    for name, variant in variants.items():
        own = variant.problem(problem)
        settings = [
            (Setting(term), Setting(term, False, tuple(off.fix.items()), off.without))
            for term, stated in terms.items()
            if (off := resolved(term, stated, own))
        ]
        families.append(Family(name, variant, [Subspace(name, settings)]))
    return Space(families)

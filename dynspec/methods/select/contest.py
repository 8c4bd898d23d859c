"""The models fitted so far, and their scores."""

import hashlib
import heapq
import math
from collections.abc import Iterable
from functools import lru_cache

from dynspec.methods.base import Context
from dynspec.methods.fit.multistart import multistart
from dynspec.methods.fit.search import Search
from dynspec.methods.select.fitting import Fitted, WarmStarts, evaluated, idle_parameters, warm_start
from dynspec.methods.select.options import SelectOptions
from dynspec.methods.select.space import Candidate, Space
from dynspec.methods.select.terms import rate_constants, switched_off
from dynspec.methods.shared.criteria import CRITERIA, Criterion
from dynspec.methods.shared.splits import training

_KEPT_COMPILED = 64
_LONGEST_LABEL = 50  # bytes: a stage's name becomes that of a folder
_DONORS = 2  # of each kind, for one model at a time
_GAIN = 1e-4  # in log-likelihood, from which on an improvement is passed on


class BudgetSpent(Exception):
    """`max_models` have been fitted."""


def _digest(*parts: object) -> str:
    """Names work by what it is, since the order in which it comes up may differ once a run is resumed."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:15]


class Contest:
    def __init__(self, space: Space, options: SelectOptions, context: Context) -> None:
        self.space, self.criterion = space, options.criterion or space.criterion
        self.fit_options = options.fit.model_copy(update={"priors": False})
        self.measurements = len(training(context.problem).measurements)
        self.models: dict[Candidate, Fitted] = {}
        self.search_of = lru_cache(_KEPT_COMPILED)(self._new_search)
        self._executor, self._most = context.executor, options.max_models
        self._families = {family.name: family for family in space.families}
        self._origins = {family.name: family.variant.whole(context.problem) for family in space.families}
        self._tried: set[tuple[Fitted, Fitted, int]] = set()
        self._round = 0

    def parameters(self, model: Fitted) -> int:
        return len(model.estimated) - (0 if self.space.counts_idle else len(model.idle))

    def score(self, model: Fitted, criterion: Criterion | None = None) -> float:
        return CRITERIA[criterion or self.criterion](model.nllh, self.parameters(model), self.measurements)

    def ranked(self, models: Iterable[Fitted] | None = None) -> list[Fitted]:
        """Best first. Of equals, the simpler one wins, and then the one that is listed first."""
        return sorted(
            self.models.values() if models is None else models,
            key=lambda each: (round(self.score(each), 6), len(each.estimated), len(each.candidate.on)),
        )

    def best_of(self, candidates: Iterable[Candidate]) -> Candidate | None:
        """Fits those that are new. Raises `BudgetSpent`."""
        entered, count = [], len(self.models)
        try:
            for candidate in candidates:
                if candidate not in self.models:
                    if len(self.models) >= self._most:
                        raise BudgetSpent
                    self.models[candidate] = self._fit(candidate)
                entered.append(self.models[candidate])
        except BudgetSpent:
            self._settle()
            raise
        if len(self.models) > count:
            self._round += 1
            self._settle()
        return self.ranked(entered)[0].candidate if entered else None

    def _new_search(self, model: Fitted) -> Search:
        return Search(training(model.problem), self.fit_options)

    def _fit(self, candidate: Candidate) -> Fitted:
        origin, off = self._origins[candidate.family], self._families[candidate.family].off(candidate)
        model = Fitted(candidate, switched_off(origin, off), off, origin, self._round + 1)
        model.stopping = frozenset(rate_constants(origin, off.without))
        if not model.estimated:
            model.own = evaluated(training(model.problem))
            return model
        search = self.search_of(model)
        label = candidate.name.encode()[:_LONGEST_LABEL].decode(errors="ignore")
        stage = f"starts of '{label}' ({_digest(candidate)[:8]})"
        model.own = multistart(search, self._executor, stage)
        if model.best["x"] is not None:
            model.idle = idle_parameters(search, model.best["x"])
        return model

    def _settle(self) -> None:
        """Relatives start from each other's optima until none gains by it."""
        has_gained = True
        while has_gained:
            has_gained = False
            for model in sorted(self.models.values(), key=lambda each: len(each.estimated)):
                donors = [d for d in self._donors(model) if (model, d, d.revision) not in self._tried]
                if donors and model.estimated:
                    has_gained |= self._warm(model, donors)

    def _donors(self, model: Fitted) -> list[Fitted]:
        """The best that it contains, that merely share its parameters, and that are a little larger."""
        others = [each for each in self.models.values() if each is not model and each.nllh < math.inf]
        smaller = [each for each in others if each.estimated <= model.estimated]
        larger = [each for each in others if each.estimated > model.estimated]
        nearest = min((len(each.estimated) for each in larger), default=0)
        kinds = (
            [each for each in smaller if model.contains(each)],
            [each for each in smaller if not model.contains(each)],
            [each for each in larger if len(each.estimated) == nearest],
        )
        return [each for kind in kinds for each in heapq.nsmallest(_DONORS, kind, key=lambda e: e.nllh)]

    def _warm(self, model: Fitted, donors: list[Fitted]) -> bool:
        units = {int(_digest(model.candidate, each.candidate, each.best["x"]), 16): each for each in donors}
        self._tried.update((model, each, each.revision) for each in donors)
        search = self.search_of(model)
        search.deadline = math.inf  # that of its own starts has passed
        shared = WarmStarts(
            search,
            {unit: each.values for unit, each in units.items()},
            {unit: each.estimated.difference(each.idle) for unit, each in units.items()},
        )
        found = min(self._executor.map("warm starts", warm_start, shared, units), key=lambda e: e["value"])
        before = model.nllh
        if found["value"] < before:
            model.warm = found
        if not found["value"] < before - _GAIN:
            return False
        model.revision += 1
        if before == math.inf:
            model.idle = idle_parameters(search, found["x"])
        return True

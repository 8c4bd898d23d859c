"""What discovery searches, and what it finds."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import sympy

from dynspec.methods.discover.series import Floats
from dynspec.methods.shared.library import Term
from dynspec.methods.shared.wording import sum_text
from dynspec.problem import Expr, Problem
from dynspec.problem.errors import listing
from dynspec.problem.expressions import number, substitute

PerTerm = Mapping[str, Mapping[Term, float]]  # by state, then by term


@dataclass(frozen=True, eq=False)
class Equations:
    """A model whose equations each have a known part and, if they have a library, a sum of its terms."""

    problem: Problem  # for its model, parameters and experiments
    library: Mapping[str, Sequence[Term]]  # of each state that has an unknown part

    @property
    def states(self) -> tuple[str, ...]:
        return tuple(self.problem.model.states)

    @cached_property
    def known(self) -> dict[str, Expr]:
        """For every state, in states, parameters, constants and time."""
        model = self.problem.model.completed({})
        return {state: self.written_out(model.rate_of_change(state)) for state in self.states}

    def written_out(self, formula: Expr) -> Expr:
        """Without the model's definitions."""
        return substitute(formula, self._definitions)

    @cached_property
    def _definitions(self) -> dict[str, Expr]:
        done: dict[str, Expr] = {}
        for name, formula in self.problem.model.definitions.items():
            done[name] = substitute(formula, done)
        return done


@dataclass(frozen=True, eq=False)
class Candidate:
    """One choice of terms. A method needs to fill in `terms` only."""

    terms: PerTerm  # the coefficients
    constants: Mapping[str, float] = field(default_factory=dict)  # inside its terms; by default nominal
    parameters: Mapping[str, float] = field(default_factory=dict)  # the problem's own that were estimated
    criterion: float = math.nan  # lower is better; on the scale of twice a negative log-likelihood
    errors: PerTerm = field(default_factory=dict)  # the standard errors of the coefficients
    other_errors: Mapping[str, float] = field(default_factory=dict)  # those of constants and parameters
    misfit: float = math.nan  # the root mean square residual, as a share of each state's sd
    origin: str = ""  # how it was found, in a few words

    @property
    def size(self) -> int:
        return sum(map(len, self.terms.values()))

    @property
    def estimates(self) -> dict[str, float]:
        return {**self.parameters, **self.constants}

    @property
    def structure(self) -> frozenset[tuple[str, Term]]:
        return frozenset((state, term) for state, terms in self.terms.items() for term in terms)

    def sum_text(self, state: str, known: str = "") -> str:
        """`known`, with this state's terms added to it."""
        return sum_text(
            ((c, term.factor(self.constants)) for term, c in self.terms.get(state, {}).items()), known
        )

    def changes_from(self, best: "Candidate") -> str:
        """As in "with x^2 in x'; without y in y'"."""
        parts = []
        for word, has, lacks in (("with", self, best), ("without", best, self)):
            own = ((state, term) for state, terms in has.terms.items() for term in terms)
            if names := [f"{term.text()} in {s}'" for s, term in own if (s, term) not in lacks.structure]:
                parts.append(f"{word} {listing(names, 6)}")
        return "; ".join(parts)

    def part(self, state: str) -> Expr:
        """What stands for `unknown` in a state's equation, in numbers."""
        terms = self.terms.get(state, {})
        values = {name: each.nominal for term in terms for name, each in term.constants.items()}
        constants = {name: number(value) for name, value in (values | dict(self.constants)).items()}
        return sympy.Add(*(number(c) * substitute(term.formula, constants) for term, c in terms.items()))


@dataclass(frozen=True)
class Scatter:
    """A state's noise, whose variance is additive² + (proportional × the state)²."""

    additive: float
    proportional: float
    is_given: bool = False  # the data state their sds, and `additive` is their root mean square


@dataclass(frozen=True, eq=False)
class Course:
    """The best candidate's solution for an experiment, over the times of all splits."""

    experiment: str
    replicates: tuple[str, ...]  # all of the experiment's, unless they start from different states
    initial: Floats  # the states at the experiment's start
    times: Floats  # a fine grid that includes every measured time
    values: Floats  # [time, state]; NaN from where the solution failed


@dataclass(frozen=True, eq=False)
class Refinement:
    """What `dynspec.methods.discover.refine.refine(equations, series, seeds, executor)` returns."""

    candidates: Sequence[Candidate]  # best first; never empty
    survival: PerTerm  # the share of resamples whose best candidate has the term; terms with none are absent
    noise: Mapping[str, Scatter]  # of each measured state
    courses: Sequence[Course]
    rivals: int  # how many of the next candidates the data cannot tell from the best
    fits: bool  # whether the best candidate leaves little but noise
    doubts: Sequence[str]  # sentences: on misfit, and on a search that did not finish
    choices: Mapping[str, str]  # as in `Outcome`

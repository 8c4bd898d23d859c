"""The paper's procedure from end to end: rates, sparse regression, and ranking."""

from dataclasses import replace
from typing import Any

from dynspec.methods.base import Executor
from dynspec.methods.discover.candidate import Candidate, Equations
from dynspec.methods.discover.holdout import with_validation
from dynspec.methods.discover.options import BLIND, NEURAL, DiscoverOptions
from dynspec.methods.discover.paper import slopes
from dynspec.methods.discover.paper.field import Field
from dynspec.methods.discover.paper.narrowing import libraries
from dynspec.methods.discover.paper.ranking import rank
from dynspec.methods.discover.paper.regression import regress
from dynspec.methods.discover.paper.rows import Rows
from dynspec.methods.discover.proposal import Proposal
from dynspec.methods.discover.series import Series
from dynspec.methods.shared.library import lower, vocabulary
from dynspec.problem.errors import bad_input

_MOST_SEEDS = 5


def propose(equations: Equations, series: Series, options: DiscoverOptions, executor: Executor) -> Proposal:
    own = Field(equations, options.method in BLIND)
    split, how = with_validation(series)
    rows, validation = (
        Rows.of(split.only(n), equations.problem, own.settings_at) for n in ("train", "validation")
    )
    if not len(rows):
        message = (
            f"the method '{options.method}' needs a replicate with several times, and values of every state"
        )
        raise bad_input(message, remedy="Use 'method: integral', which needs less.")
    if not len(validation):
        validation, how = rows, "the training rows (there are too few to hold any out)"
    choices, networks = {"validation": how}, list[dict[str, Any]]()
    if options.method in NEURAL:
        from dynspec.methods.discover.paper.learned import learned_slopes

        problems, networks = learned_slopes(own, rows, validation, options, executor)
        choices["network"] = (
            "window {window}, batch size {batch_size}, learning rate {learning_rate:g}, after {best_step:,} "
            "steps (the least validation loss of {count})".format(count=len(networks), **networks[0])
        )
    else:
        problems = [(slopes.weak_form if options.method == "weak" else slopes.differences)(own, rows)]
    words = vocabulary(equations.problem, series.typical)
    parts = libraries(own, [lower(part, words) for part in options.parts or ()])
    candidates = rank(own, regress(own, problems, parts, options.threshold), validation, rows.spreads)
    choices["regression"] = f"{candidates[0].origin} (the least AICc of {len(candidates)})"
    return Proposal(candidates, [_seed(each, own) for each in candidates[:_MOST_SEEDS]], choices, networks)


def _seed(candidate: Candidate, own: Field) -> Candidate:
    """Refinement has the known terms, so it needs no corrections to them."""
    terms = {
        state: {term: value for term, value in found.items() if term not in own.withheld.get(state, ())}
        for state, found in candidate.terms.items()
    }
    return replace(candidate, terms=terms)

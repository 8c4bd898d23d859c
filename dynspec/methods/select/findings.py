"""A finished comparison: its numbers, and what they mean in plain words."""

import math
from collections.abc import Iterator, Sequence

from dynspec.methods.base import Outcome
from dynspec.methods.fit.search import SAME_VALUE
from dynspec.methods.select.contest import Contest
from dynspec.methods.select.fitting import Fitted
from dynspec.methods.select.result import RankedModel, SelectResult
from dynspec.methods.shared.criteria import weights
from dynspec.methods.shared.results import INDISTINCT
from dynspec.methods.shared.wording import counted, quoted
from dynspec.problem.errors import listing

_MOST_NAMED = 4


def result_of(contest: Contest, fit: Outcome, strategy: str, complete: bool) -> SelectResult:
    ranked = contest.ranked()
    scores = [contest.score(each) for each in ranked]
    models = [
        RankedModel(
            name=each.candidate.name,
            terms=each.candidate.on,
            score=score,
            difference=max(score - scores[0], 0.0),
            weight=weight,
            nllh=each.nllh,
            parameter_count=contest.parameters(each),
            confirmed=each.is_confirmed(contest.fit_options),
        )
        for each, score, weight in zip(ranked, scores, weights(scores).tolist(), strict=True)
    ]
    terms = dict.fromkeys(setting.term for each in contest.models for setting in each.settings)
    return SelectResult(
        best=models[0].name,
        criterion=contest.criterion,
        terms=models[0].terms,
        nllh=ranked[0].nllh,
        parameters=fit.fields["parameters"],
        standard_errors=fit.fields["standard_errors"],
        rivals=[
            each.name for each, score in zip(models, scores, strict=True) if score < scores[0] + INDISTINCT
        ][1:],
        term_weights={term: sum(each.weight for each in models if term in each.terms) for term in terms},
        search=strategy,
        stopped="complete" if complete else "max_models",
        models=models,
    )


def answer(result: SelectResult) -> list[str]:
    best, *others = result.models
    sentences = [
        f"Of {counted(len(result.models), 'fitted model')}, '{best.name}' has the least "
        f"{result.criterion}, {best.score:.2f}, and a weight of {best.weight:.0%}."
    ]
    if absent := [term for term in result.term_weights if term not in best.terms]:
        sentences.append(f"It does without {listing(absent)}.")
    if others and others[0].difference is not None:
        sentences.append(f"The next is '{others[0].name}', {others[0].difference:.2f} behind.")
    return sentences


def doubts(contest: Contest, result: SelectResult) -> Iterator[str]:
    ranked = contest.ranked()
    if result.rivals:
        yield (
            f"The data cannot tell '{result.best}' from {_names(result.rivals)}: "
            f"the difference in {result.criterion} is under {INDISTINCT:g}."
        )
    if result.stopped == "max_models":
        yield f"The search was cut off after {len(ranked):,} models, so a better one may exist. Raise 'max_models'."
    if names := [each.name for each in result.models if not each.confirmed and each.nllh is not None]:
        yield (
            f"The best fit of {_names(names)} is not confirmed, so the ranking may be wrong. "
            "Give 'fit' more 'starts' or 'max_iterations'."
        )
    if failed := [each for each in ranked if each.nllh == math.inf]:
        yield (
            f"{_names([each.candidate.name for each in failed])} could not be evaluated at any point, and so "
            f"got no weight. In the first, {failed[0].best['reason']}"
        )
    if names := [each.name for each in result.models if each.score is None and each.nllh is not None]:
        yield (
            f"{contest.measurements} measurements are too few for the AICc of {_names(names)}, which so got no "
            "weight. It needs two more measurements than parameters."
        )
    if contest.space.counts_idle and (idle := [each for each in ranked if each.idle]):
        yield (
            f"In '{idle[0].candidate.name}'{f' and {len(idle) - 1} more' if idle[1:] else ''}, estimated "
            f"parameters have no effect ({listing(idle[0].idle)}). PEtab Select counts them all the same. "
            "Switch them off along with their term, as a metaparameter."
        )
    yield from _about_bounds(ranked)


def _about_bounds(ranked: Sequence[Fitted]) -> Iterator[str]:
    """Only bounds can make a model fit worse than the selected one that it contains."""
    best, values = ranked[0], ranked[0].values
    worse = [each for each in ranked if each.contains(best) and each.nllh > best.nllh + SAME_VALUE]
    for model in sorted(worse, key=lambda each: len(each.estimated)):
        own = model.problem.estimated
        if names := [name for name, each in own.items() if not each.lower <= values[name] <= each.upper]:
            yield (
                f"'{model.candidate.name}' fits worse than the model that it extends, as the bounds of "
                f"{listing(names)} keep it from switching off. Widen them to allow a weaker effect."
            )
            return


def _names(names: Sequence[str]) -> str:
    return quoted(names, _MOST_NAMED)

"""The `select` task: search the models, then hand on the best."""

import math
from contextlib import suppress
from dataclasses import replace

import pandas

from dynspec.formats.export.draft import Draft
from dynspec.formats.export.rewriting import without_unused_rates
from dynspec.formats.export.spec import write_spec
from dynspec.methods.base import Context, Outcome
from dynspec.methods.fit.search import SAME_VALUE
from dynspec.methods.fit.task import judge, refit
from dynspec.methods.select import findings
from dynspec.methods.select.contest import Contest
from dynspec.methods.select.figures import plots
from dynspec.methods.select.fitting import Fitted
from dynspec.methods.select.options import SelectOptions
from dynspec.methods.select.preparing import space_flaws
from dynspec.methods.select.result import SelectResult
from dynspec.methods.select.space import Space, space_of
from dynspec.methods.select.stepping import choose_strategy, explore
from dynspec.methods.shared.criteria import CRITERIA
from dynspec.methods.shared.variants import Variant
from dynspec.problem import Problem, RunError, SpecError
from dynspec.problem.errors import bad_input, listing

_LEADERS = 10


def run(options: SelectOptions, context: Context) -> Outcome:
    space, choices = _space(options, context)
    strategy, reason = choose_strategy(options, space)
    choices["search"] = f"{strategy} ({reason})"
    contest = Contest(space, options, context)
    complete = explore(contest, strategy)
    winner = _winner(contest)
    fit = Outcome({"parameters": {}, "standard_errors": {}}, [], problem=winner.problem)
    if winner.estimated:
        fit = judge(winner.problem, contest.search_of(winner), winner.found)
    assert fit.problem is not None
    result = findings.result_of(contest, fit, strategy, complete)
    problem, others = _handed_on(context, winner, fit.problem)
    return Outcome(
        fields=result.model_dump(),
        answer=findings.answer(result),
        doubts=[*findings.doubts(contest, result), *(f"In '{result.best}': {each}" for each in fit.doubts)],
        tables=_tables(contest, result)
        | {name: fit.tables[name] for name in fit.tables if name == "parameters"},
        plots=plots(result) | dict(list(fit.plots.items())[:1]),
        choices=choices,
        problem=problem,
        files=_as_spec(fit.problem),
        others=others,
    )


def _space(options: SelectOptions, context: Context) -> tuple[Space, dict[str, str]]:
    if isinstance(context.prepared, Space):
        return context.prepared, {}
    terms, choices = options.terms_of(context.problem), {}
    if not options.terms and not options.variants:
        choices["terms"] = f"{listing(terms)} (an estimated parameter scales each)"
    space = space_of(context.prepared or {"": Variant()}, terms, context.problem)
    for _, message, remedy in space_flaws(
        options, space, context.problem
    ):  # an earlier task may have changed it
        raise bad_input(message, remedy=remedy)
    return space, choices


def _winner(contest: Contest) -> Fitted:
    if not contest.models:
        raise bad_input("no model has a parameter of each critical set", remedy="Check the sets.")
    best = contest.ranked()[0]
    if all(each.nllh == math.inf for each in contest.models.values()):
        raise RunError(f"no model could be evaluated. In '{best.candidate.name}', {best.best['reason']}")
    if contest.score(best) == math.inf:
        raise RunError(
            f"{contest.measurements} measurements are too few for the AICc of any model: it needs two more "
            "measurements than parameters. Fix some parameters, or use 'criterion: AIC'."
        )
    return best


def _handed_on(
    context: Context, winner: Fitted, fitted: Problem
) -> tuple[Problem | None, dict[str, Outcome]]:
    """Earlier results hold only if the model that they are about has won."""
    if winner.problem is not context.problem:
        return replace(fitted, model=replace(fitted.model)), {}  # a new object marks a new question
    earlier = context.earlier.get("fit")
    if earlier is None:
        return fitted, {}
    if winner.nllh < earlier.fields["nllh"] - SAME_VALUE:
        again = refit(context, earlier, winner.estimates)
        if again.state.search.best["value"] < earlier.state.search.best["value"] - SAME_VALUE:
            return again.problem, {"fit": again}
    return None, {}


def _tables(contest: Contest, result: SelectResult) -> dict[str, pandas.DataFrame]:
    ranked = contest.ranked()
    models = pandas.DataFrame([each.model_dump(exclude={"terms"}) for each in result.models])
    models = models[["name", "score", "difference", *models.columns.drop(["name", "score", "difference"])]]
    models = models.astype(dict.fromkeys(("score", "difference", "nllh"), float))
    models = models.rename(columns={"name": "model", "score": result.criterion})
    leaders = models.head(_LEADERS).round({"weight": 4})
    for criterion in (each for each in CRITERIA if each != result.criterion):
        scores = (contest.score(each, criterion) for each in ranked)
        models[criterion] = [score if math.isfinite(score) else math.nan for score in scores]
    models["converged"] = [each.found.converged for each in ranked]
    models["starts"] = [len(each.found.starts) for each in ranked]
    models["round"] = [each.round for each in ranked]
    estimates = [(each.candidate.name, *pair) for each in ranked for pair in each.estimates.items()]
    tables = {
        "leaders": leaders,
        "models": models,
        "estimates": pandas.DataFrame(estimates, columns=["model", "parameter", "estimate"]),
    }
    if terms := [(term, term in result.terms, weight) for term, weight in result.term_weights.items()]:
        tables["terms"] = pandas.DataFrame(terms, columns=["term", "selected", "weight"])
    return tables


def _as_spec(problem: Problem) -> dict[str, bytes]:
    """Nothing, for the few SBML models that a spec cannot express."""
    with suppress(SpecError):
        write_spec(draft := Draft("selected"), without_unused_rates(problem))
        return draft.contents
    return {}

"""The `fit` task: run the starts, then judge the best of them."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from dynspec.engines.native import Floats
from dynspec.methods.base import Context, Outcome, UnitResult
from dynspec.methods.fit import findings, tables
from dynspec.methods.fit.figures import plots
from dynspec.methods.fit.multistart import Multistart, multistart
from dynspec.methods.fit.options import OWN_OPTIMISERS, FitOptions
from dynspec.methods.fit.result import FitResult
from dynspec.methods.fit.search import MAX_DRAWS, SAME_VALUE, Search, start_from
from dynspec.methods.fit.uncertainty import assess
from dynspec.methods.shared import splits
from dynspec.objective.objective import Evaluation, Objective
from dynspec.objective.space import SearchSpace
from dynspec.problem import Problem, RunError, SolveError

_OBSERVED = {
    "standard errors": "from the likelihood's curvature (the Fisher information would more than double one)"
}


def run(options: FitOptions, context: Context) -> Outcome:
    search = Search(splits.training(context.problem), options)
    return judge(context.problem, search, multistart(search, context.executor))


def best_fit(context: Context) -> Outcome:
    """The fit that came before, or else one with the default options. Its `state` is a `findings.Fit`."""
    return context.earlier.get("fit") or run(FitOptions(), context)


def refit(context: Context, fit: Outcome, values: Mapping[str, float]) -> Outcome:
    """With one more start, from `values`, at which another task has found a better fit."""
    before: findings.Fit = fit.state
    search = Search(splits.training(context.problem), before.options)
    found = start_from(search, search.objective.space.point(values))
    outcome = judge(context.problem, search, replace(before.search, starts=[*before.starts, found]))
    if not found["value"] < before.search.best["value"] - SAME_VALUE:
        return outcome
    note = f"A later task found this optimum. The fit's own starts got no lower than {before.evaluation.nllh:.2f}."
    return replace(outcome, answer=[outcome.answer[0], note, *outcome.answer[2:]])


def judge(problem: Problem, search: Search, found: Multistart) -> Outcome:
    """The outcome of finished starts. `problem` has the held-out rows too."""
    options, starts = search.options, found.starts
    if all(start["x"] is None for start in starts):
        raise RunError(
            f"no start succeeded: the model could not be evaluated at any of {MAX_DRAWS * len(starts):,} "
            f"points within the bounds. At the last one, {starts[-1]['reason']}"
        )
    objective = search.objective.full
    points = [_end_point(search, start) for start in starts]
    x = points[int(np.argmin([start["value"] for start in starts]))]
    estimates = dict(zip(objective.names, _natural(objective.space, x), strict=True))
    priors = options.priors and not objective.prior.is_flat
    fit = findings.Fit(
        search.problem.with_values(estimates),
        options,
        found,
        objective.evaluate(x),
        assess(objective, x, priors),
        objective.prior.log_density(x) if priors else None,
    )
    fitted = problem.with_values(estimates)
    held_out = {name: (each, _evaluated(each)) for name, each in splits.held_out(fitted).items()}
    scores = {name: found.nllh if found else None for name, (_, found) in held_out.items()}
    errors = {
        name: _error(*each) for name, each in {"train": (fit.problem, fit.evaluation), **held_out}.items()
    }
    return Outcome(
        fields=_result(fit, errors, scores).model_dump(),
        answer=[*findings.answer(fit), *(findings.about_held_out(*each) for each in scores.items())],
        doubts=findings.doubts(fit),
        tables={
            "parameters": tables.parameters(fit),
            "starts": tables.starts(fit, objective.names, [_natural(objective.space, x) for x in points]),
            "residuals": tables.residuals(fit),
        },
        plots=plots(fit),
        choices=_choices(search) | (_OBSERVED if fit.uncertainty.is_observed else {}),
        problem=fitted,
        state=fit,
    )


def _end_point(search: Search, start: UnitResult) -> Floats:
    """Of all estimated parameters, on the search scale."""
    return np.full(len(search.problem.estimated), math.nan) if start["x"] is None else np.array(start["x"])


def _natural(space: SearchSpace, x: Floats) -> list[float]:
    """Kept within the bounds, which the way back from a log scale can miss by a rounding error."""
    each = space.parameters.values()
    return np.clip(space.to_natural(x), [p.lower for p in each], [p.upper for p in each]).tolist()


def _evaluated(problem: Problem) -> Evaluation | None:
    objective = Objective(problem)
    try:
        return objective.evaluate(objective.nominal)
    except SolveError:
        return None


def _error(problem: Problem, evaluation: Evaluation | None) -> float | None:
    data = problem.measurements
    if evaluation is None or data.censoring.all():
        return None
    gaps = (evaluation.simulated - data.value)[data.censoring == 0]
    return float(np.hypot.reduce(gaps, initial=0.0) / math.sqrt(len(gaps)))


def _result(
    fit: findings.Fit, errors: dict[str, float | None], held_out: dict[str, float | None]
) -> FitResult:
    return FitResult(
        nllh=fit.evaluation.nllh,
        parameters=fit.estimates,
        converged=fit.converged,
        starts=len(fit.starts),
        stopped=fit.search.stopped,
        failed=fit.failed,
        chi2=fit.evaluation.chi2,
        log_prior=fit.log_prior,
        standard_errors=fit.uncertainty.standard_errors,
        on_bound=fit.uncertainty.on_bound,
        undetermined=fit.uncertainty.undetermined,
        errors=errors,
        held_out=held_out,
    )


def _choices(search: Search) -> dict[str, str]:
    choices = {name: str(choice) for name, choice in search.objective.choices.items()}
    curvature = search.local.curvature
    if "BFGS" not in curvature.value and search.objective.choices["gradient"].value == "adjoint":
        choices["gradient"] = "forward (the Fisher information needs it)"
        del choices["method"]
    choices["hierarchical"] = str(search.hierarchy[1])
    optimiser = f"{search.options.optimiser} (as asked)"
    if search.options.optimiser in OWN_OPTIMISERS:
        optimiser = "trust-region (it reaches the best optimum soonest on the benchmark problems)"
        if curvature.value == "L-BFGS-B":
            optimiser = "SciPy's L-BFGS-B (a line-search method that keeps within bounds)"
    return choices | {"optimiser": optimiser, "curvature": str(curvature)}

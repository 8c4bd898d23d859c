"""The likelihood and the prior at one set of parameter values, in natural units."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from dynspec.objective.objective import Objective
from dynspec.problem import Problem


def evaluate(problem: Problem, values: Mapping[str, float], gradient: bool) -> dict[str, Any]:
    """`nllh`, `chi2`, `log_prior` and, if asked, the `gradient` of `nllh` by each estimated parameter."""
    problem = problem.with_values(values)
    # A log scale cannot reach these values, though the model may be fine there.
    linear = {name: replace(p, scale="linear") for name, p in problem.estimated.items() if p.nominal <= 0}
    objective = Objective(replace(problem, parameters={**problem.parameters, **linear}))
    x = objective.nominal
    evaluation = objective.evaluate(x, gradient=gradient and len(x) > 0)
    found: dict[str, Any] = {"nllh": evaluation.nllh, "chi2": evaluation.chi2}
    found["log_prior"] = objective.prior.log_density(x)
    if gradient:
        natural: Any = [] if evaluation.gradient is None else evaluation.gradient / objective.space.slopes(x)
        found["gradient"] = dict(zip(objective.names, map(float, natural), strict=True))
    return found

"""A search for the nearest optimum, with no Python between its steps."""

import math
import time
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dynspec.engines.choice import Choice
from dynspec.engines.lanes import aligned_zeros, padded
from dynspec.engines.native import Floats
from dynspec.methods.fit import limited_memory, trust_region
from dynspec.methods.fit.secants import Secants
from dynspec.methods.fit.subproblem import Quadratic
from dynspec.objective import likelihood
from dynspec.objective.evaluator import Evaluator
from dynspec.objective.objective import Objective
from dynspec.objective.space import SearchSpace
from dynspec.problem import SolveError

MOST_TRUST_REGION_PARAMETERS = 1000
_MOST_SENSITIVITIES = 20_000  # states × parameters
_SLICE = 0.05  # seconds: how long compiled code runs before Ctrl-C and deadlines get their turn
_ENDINGS = {
    trust_region.CONVERGED: "converged",
    trust_region.UNEVALUABLE: "failed",
    trust_region.BROKE_DOWN: "numerical failure",
}


@dataclass(frozen=True)
class Descent:
    value: float  # infinite if the first point cannot be evaluated
    x: Floats
    evaluations: int
    ending: str  # converged, iteration limit, time limit, numerical failure or failed


def choose_curvature(objective: Objective) -> Choice:
    problem = objective.problem
    if len(objective.names) > MOST_TRUST_REGION_PARAMETERS:
        return Choice(
            "L-BFGS-B", f"a trust-region step in {len(objective.names):,} parameters would take too long"
        )
    if objective.choices["gradient"].value == "adjoint":
        if problem.solver.gradient == "adjoint":
            return Choice("BFGS", "adjoint gradients were asked for, and they give no Fisher information")
        if (size := len(problem.model.states) * len(objective.names)) > _MOST_SENSITIVITIES:
            return Choice("BFGS", f"the Fisher information would take {size:,} forward sensitivities")
    return Choice("Fisher information", "it comes with forward sensitivities, and saves most iterations")


def step_units(space: SearchSpace) -> Floats:
    """A large step in each parameter, so that 1e-9 and 1e9 on linear scales are searched alike."""
    width = np.where(np.isfinite(space.upper - space.lower), space.upper - space.lower, 0.0)
    size = np.where(space.nominal != 0, np.abs(space.nominal), 1.0)
    size = np.where(width > 0, np.clip(size, 1e-3 * width, width), size)
    return np.where(space.log_units > 0, 1.0, np.exp2(np.round(np.log2(size))))  # powers of 2 divide exactly


class LocalSearch:
    """Minimises the negative log-likelihood, less the log prior if `priors`. Use one object per thread."""

    def __init__(self, objective: Objective, priors: bool = True) -> None:
        self.objective, self.has_priors = objective, priors and not objective.prior.is_flat
        self.curvature, self.units = choose_curvature(objective), step_units(objective.space)

    def descend(
        self,
        first: Floats,
        lower: Floats | None = None,
        upper: Floats | None = None,
        max_iterations: int = 1000,
        deadline: float = math.inf,
        units: Floats | None = None,
    ) -> Descent:
        """All is on the search scale. Equal bounds hold a parameter. `deadline` is a `time.time()`."""
        units = self.units if units is None else units
        lower = self.objective.lower if lower is None else lower
        upper = self.objective.upper if upper is None else upper
        first, count = np.clip(first, lower, upper), len(first)
        if self.curvature.value == "L-BFGS-B":
            return self._descend_in_limited_memory(first, lower, upper, units, max_iterations, deadline)
        region = self._region
        region.trial.x[:count], region.lower[:], region.upper[:] = first, lower, upper
        region.units[:], region.secants.matrix[:], region.is_interior = units, 0.0, True
        region.evaluations, region.is_corrected = 0, not region.has_fisher
        region.quadratic.radius, region.quadratic.damping = 1.0, 0.0
        status, ending, pace = trust_region.RUNNING, "iteration limit", 1
        while status == trust_region.RUNNING and region.evaluations <= max_iterations:
            if (started := time.time()) > deadline and region.evaluations:
                ending = "time limit"
                break
            region.until = min(region.evaluations + pace, max_iterations + 1)
            status = trust_region.advance(region)
            self._evaluator.engine.raise_fault()
            pace *= 4 if time.time() - started < _SLICE else 1
        if status == trust_region.UNEVALUABLE:
            return Descent(math.inf, first, 1, "failed")
        return Descent(
            region.here.value, region.here.x[:count].copy(), region.evaluations, _ENDINGS.get(status, ending)
        )

    def completed(self, found: Descent) -> tuple[float, Floats]:
        """The value and the point with the inner parameters, whose flat priors add a constant."""
        objective, value = self.objective, found.value
        whole = objective.complete(found.x)
        if objective.inner_names and self.has_priors:
            value += objective.prior.log_density(found.x) - objective.full.prior.log_density(whole)
        return value, whole

    def height(self, x: Floats) -> float:
        """What is minimised; infinite where it is undefined."""
        try:
            value = self.objective.value(x)
        except SolveError:
            return math.inf
        if self.has_priors:
            with np.errstate(all="ignore"):
                value -= self.objective.prior.log_density(x)
        return value if math.isfinite(value) else math.inf

    def newton_steps(self, x: Floats) -> tuple[Floats, Floats]:
        """In each parameter with the others held: the step, and the gain that it promises. 0 if unknown."""
        region, count = self._region, len(x)
        if not math.isfinite(self.descend(x, max_iterations=0).value):
            return np.zeros(count), np.zeros(count)
        gradient = region.here.gradient[:count]
        curvature = np.diag(region.here.information.reshape(count, -1))
        with np.errstate(all="ignore"):
            steps = np.nan_to_num(-gradient / curvature, posinf=0.0, neginf=0.0)
            return steps, -gradient * steps / 2

    def value_and_gradient(self, x: Floats) -> tuple[float, Floats]:
        """Raises `SolveError`."""
        value, gradient = self.objective.value_and_gradient(x)
        if self.has_priors:
            density, slope, _ = self.objective.prior.terms(x)
            value, gradient = value - float(density.sum()), gradient - slope
        if not (math.isfinite(value) and np.isfinite(gradient).all()):
            raise SolveError("the likelihood, the prior or a derivative of them is not finite here")
        return value, gradient

    def _descend_in_limited_memory(
        self, first: Floats, lower: Floats, upper: Floats, units: Floats, iterations: int, deadline: float
    ) -> Descent:
        def function(scaled: Floats) -> tuple[float, Floats]:
            try:
                value, gradient = self.value_and_gradient(scaled * units)
            except SolveError:
                return math.inf, np.zeros_like(scaled)
            return value, gradient * units

        value, x, count, ending = limited_memory.descend(
            function, first / units, (lower / units, upper / units), iterations, deadline=deadline
        )
        return Descent(value, x * units, count, ending or "numerical failure")

    @cached_property
    def _evaluator(self) -> Evaluator:
        return self.objective.evaluator("adjoint" if self.curvature.value == "BFGS" else "forward")

    @cached_property
    def _region(self) -> trust_region.Region:
        objective, count = self.objective, len(self.units)
        has_fisher, stride = self.curvature.value != "BFGS", padded(count)

        def vectors(*names: str) -> dict[str, Floats]:
            return {name: aligned_zeros(stride) for name in names}

        def matrices(*names: str) -> dict[str, Floats]:
            return {name: aligned_zeros(count * stride) for name in names}

        here, trial, anchor = (
            trust_region.Point(**vectors("x", "gradient"), **matrices("information")) for _ in range(3)
        )
        quadratic = Quadratic(
            count=count,
            stride=stride,
            gradient=here.gradient,
            free=np.zeros(count + 1),
            **vectors("scale", "least", "most", "step", "solution", "work"),
            **matrices("curvature", "factor"),
        )
        secants = Secants(
            count=count,
            stride=stride,
            step=quadratic.step,
            **vectors("change", "missed", "work"),
            **matrices("matrix"),
        )
        return trust_region.Region(
            likelihood=self._evaluator.native,
            evaluate=likelihood.evaluate.address,
            has_fisher=has_fisher,
            has_priors=self.has_priors,
            prior_code=objective.prior.kernel.code if self.has_priors else [0],
            prior_terms=np.zeros(3 * count),
            lower=np.zeros(count),
            upper=np.zeros(count),
            units=np.ones(count),
            here=here,
            trial=trial,
            anchor=anchor,
            quadratic=quadratic,
            secants=secants,
            natural=np.zeros(count),
        )

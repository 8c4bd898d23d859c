"""Simulation-based calibration of `sample`, on synthetic data.

    python -m conformance.calibration [--sets 100]

Parameters are drawn from the prior, and data from the model at those. The share of posterior draws below the
true value is then uniform over the data sets, if the sampler is right (Talts et al., arXiv:1804.06788).
The likelihood is ranked too, as the parameters alone would pass with a sampler that ignores the data.
"""

import argparse
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import stats

import dynspec
from dynspec.methods.base import Serial
from dynspec.methods.forward.model import ForwardModel
from dynspec.methods.sample.options import SampleOptions
from dynspec.methods.sample.posterior import Posterior
from dynspec.methods.sample.rounds import sample

LEVEL = 0.01  # for each model, over all of its quantities
_RANKED_DRAWS = 100
# Between them, they have every kind of bound and search scale.
MODELS = {
    "decay": """
        model: {states: {x: a}, odes: {x: -k * x}}
        parameters:
          a: {bounds: [1, 10]}
          k: {prior: "lognormal(-1.5, 0.6)"}
          offset: {prior: "normal(0, 1)"}
          sd: {prior: "halfnormal(0.5)", bounds: [0.1, 2]}
        observables: {y: {formula: x + offset, noise: normal(sd)}}
    """,
    "epidemic": """
        model: {states: {S: 499, I: 1}, odes: {S: -beta * S * I / 500, I: beta * S * I / 500 + loss * I}}
        parameters:
          beta: {prior: "gamma(16, 10)"}
          loss: {prior: "normal(-0.4, 0.2)", bounds: [-.inf, 0]}
          seen: {prior: "beta(4, 2)"}
          phi: {prior: "loguniform(2, 100)"}
        observables: {y: {formula: seen * I, noise: negative_binomial(phi)}}
    """,
}


def _problem(name):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "data.csv").write_text("time,y\n" + "".join(f"{time},1\n" for time in range(1, 13)))
        Path(folder, "spec.yaml").write_text(MODELS[name].rstrip() + "\n        data: data.csv\n")
        return dynspec.load(Path(folder, "spec.yaml")).symbolic


def ranks(name, sets, options):
    """By data set, for each parameter and the likelihood; and how many sets converged. All sets count."""
    problem, generator = _problem(name), np.random.default_rng(0)
    priors, model, shares, converged = Posterior(problem), ForwardModel(problem), [], 0
    start = priors.prior_quantiles(np.array([0.5]))
    for _ in range(sets):
        truth = np.diag(priors.prior_quantiles(generator.random(len(priors.names))))
        values = problem.observables["y"].noise.family.draw(
            generator, *model(truth[None], generator).parts[0].T
        )
        posterior = Posterior(
            replace(problem, measurements=replace(problem.measurements, value=1.0 * values))
        )
        found = sample(posterior, start, options, Serial(generator))
        points = np.vstack([truth, found.draws.pooled[found.draws.resampled(_RANKED_DRAWS)]])
        objective = posterior.objective
        points = np.column_stack([points, [objective.value(x) for x in objective.space.to_search(points)]])
        shares.append(
            ((points[1:] < points[0]).sum(axis=0) + generator.random(points.shape[1])) / len(points)
        )
        converged += not found.convergence.faults
    return np.array(shares), converged


def p_values(shares):
    """Kolmogorov-Smirnov tests: of the shares for a shift, and of their distance from 1/2 for a wrong width."""
    shift, width = (stats.kstest(each, "uniform").pvalue for each in (shares, np.abs(2 * shares - 1)))
    return np.minimum(2 * np.minimum(shift, width), 1.0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", type=int, default=100)
    sets, failed = parser.parse_args().sets, False
    print(
        "| Model | Converged | Quantity | p | In the 50% interval | In the 90% interval |\n"
        + "|---" * 6
        + "|"
    )
    for name in MODELS:
        shares, converged = ranks(name, sets, SampleOptions())
        quantities, found = [*_problem(name).estimated, "likelihood"], p_values(shares)
        for quantity, p, column in zip(quantities, found, np.abs(2 * shares - 1).T, strict=True):
            covered = f"{np.mean(column < 0.5):.0%} | {np.mean(column < 0.9):.0%}"
            print(f"| {name} | {converged} of {sets} | {quantity} | {p:.3f} | {covered} |", flush=True)
        failed |= found.min() < LEVEL / len(found) or converged < 0.95 * sets
    print("\nFailed." if failed else "\nPassed.")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())

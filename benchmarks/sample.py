"""The smallest effective sample size (ESS) per CPU-second on Boehm: `sample` against pyPESTO on AMICI.

    python -m benchmarks.sample [--share 0.2]

Both draw from one posterior, whose prior is flat on the log scale between the bounds. `sample` has the fit for
free and runs with its defaults until it has converged; all its time counts, warm-up included. pyPESTO's
samplers are spared their warm-up: they start at draws from the posterior, and the "informed" ones are given
its covariance. Each runs for a fixed CPU time. The ESS is the bulk ESS, with emcee's walkers as chains.

pyPESTO's NUTS, which needs PyMC, is not run. Its row is an estimate: dynspec's number of gradients, at the
time that pyPESTO takes for one.
"""

import argparse
import time

import numpy as np
from threadpoolctl import threadpool_limits

import dynspec
from benchmarks.peer import Peer, first_gradient_seconds, problem_file
from dynspec.methods.base import Context, Serial
from dynspec.methods.fit.task import best_fit
from dynspec.methods.posterior import mixing
from dynspec.methods.sample import task
from dynspec.methods.sample.options import SampleOptions

NAME = "Boehm_JProteomeRes2014"
PEER_SECONDS = 40.0  # for each sampler
SEEDS = 3
PEER_RTOL, PEER_ATOL = 1e-6, 1e-8  # looser than dynspec's, and quicker than AMICI's defaults


def _ours(seeds):
    """For each seed: the draws on the log scale, the CPU time, and the result's fields."""
    problem = dynspec.load(problem_file(NAME)).symbolic
    earlier = {"fit": best_fit(Context(problem, Serial(np.random.default_rng(0)), {}))}

    def run(seed, **options):
        start = time.process_time()
        outcome = task.run(
            SampleOptions(**options), Context(problem, Serial(np.random.default_rng(seed)), earlier)
        )
        return np.log10(outcome.draws.values), time.process_time() - start, outcome.fields

    run(0, chains=2, draws=20, warmup=20, max_rounds=1)  # loads the libraries and the compiled code
    return [run(seed) for seed in range(seeds)]


def _peer_samplers(reference):
    from pypesto import sample

    quiet = {"show_progress": False}
    covariance = 2.38**2 / reference.shape[1] * np.cov(reference.T)
    informed = quiet | {"cov0": covariance, "decay_constant": 0.9, "threshold_sample": 10_000}
    ensemble = sample.EmceeSampler(20)
    ensemble.state = np.random.default_rng(0).choice(reference, ensemble.nwalkers, replace=False)
    return {
        "adaptive Metropolis": sample.AdaptiveMetropolisSampler(quiet),
        "adaptive Metropolis, informed": sample.AdaptiveMetropolisSampler(informed),
        "adaptive parallel tempering, informed": sample.AdaptiveParallelTemperingSampler(
            sample.AdaptiveMetropolisSampler(informed),
            n_chains=3,
            options=quiet | {"warm_start_parallel_chains": 1.0},
        ),
        "emcee": ensemble,
    }


def _theirs(peer, sampler, first, seconds):
    np.random.seed(0)
    start = time.process_time()
    sampler.initialize(peer.problem, first)
    walkers = getattr(sampler, "nwalkers", 1)
    while time.process_time() - start < seconds:
        sampler.sample(200 // walkers)
    seconds = time.process_time() - start
    return sampler.get_samples().trace_x[0].reshape(-1, walkers, len(first)).swapaxes(0, 1), seconds


def _check_same_likelihood(peer, reference):
    objective = dynspec.load(problem_file(NAME)).objective()
    assert peer.names == objective.names
    for x in reference[:: len(reference) // 20]:
        assert abs(peer.objective(x) - objective.value(x)) < 0.01


def _gradient_seconds(peer, reference):
    points, start = reference[:: len(reference) // 200], time.process_time()
    for x in points:
        peer.value_and_gradient(x)
    return (time.process_time() - start) / len(points)


def _row(label, values, seconds, reference):
    ess, pooled = mixing.bulk_ess(values).min(), values.reshape(-1, values.shape[2])
    shift = np.abs(pooled.mean(axis=0) - reference.mean(axis=0)) / reference.std(axis=0)
    widths = pooled.std(axis=0) / reference.std(axis=0)
    print(
        f"| {label} | {seconds:.1f} | {len(pooled):,} | {ess:,.0f} | {ess / seconds:.2f} | {shift.max():.2f} "
        f"| {widths.min():.2f} to {widths.max():.2f} |",
        flush=True,
    )
    return ess / seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--share", type=float, default=1.0, help="of the usual CPU budget")
    share = parser.parse_args().share
    first_gradient_seconds(NAME)
    peer = Peer(NAME)
    peer.objective.amici_solver.set_relative_tolerance(PEER_RTOL)
    peer.objective.amici_solver.set_absolute_tolerance(PEER_ATOL)
    print(
        "| Sampler | CPU s | Draws | Smallest ESS | Per CPU s | Largest shift of a mean, in sds "
        "| sds, relative to dynspec's |\n" + "|---" * 7 + "|"
    )
    with threadpool_limits(1):
        runs = _ours(max(round(share * SEEDS), 1))
        reference = np.concatenate([values.reshape(-1, values.shape[2]) for values, *_ in runs])
        _check_same_likelihood(peer, reference)
        ours = [
            _row(
                f"dynspec, seed {seed}{'' if fields['converged'] else ', NOT CONVERGED'}",
                values,
                seconds,
                reference,
            )
            for seed, (values, seconds, fields) in enumerate(runs)
        ]
        theirs = {
            label: _row(
                f"pyPESTO, {label}", *_theirs(peer, sampler, reference[0], share * PEER_SECONDS), reference
            )
            for label, sampler in _peer_samplers(reference).items()
        }
        values, _, fields = runs[0]
        seconds = fields["evaluations"] * _gradient_seconds(peer, reference)
        theirs["NUTS"] = _row("pyPESTO, NUTS, estimated", values, seconds, reference)
    uninformed = max(rate for label, rate in theirs.items() if "informed" not in label)
    print(
        f"\ndynspec's median is {np.median(ours) / max(theirs.values()):.1f}x the best of pyPESTO's rows, "
        f"and {np.median(ours) / uninformed:.1f}x the best of those that were not given the covariance."
    )


if __name__ == "__main__":
    main()

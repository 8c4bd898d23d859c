"""Boehm's profiles beside pyPESTO's, with Fides on AMICI: their 95% intervals, and CPU time.

    python -m benchmarks.profile [PARAMETER...]

Both start from the same optimum, with their default settings. The times leave out imports, the fit and AMICI's
build. dynspec's includes its checks of each end, the Fisher matrix and the sensitivities. As a second test, pyPESTO
optimises with each parameter held at dynspec's ends, where the rise should be the threshold, 1.921.
"""

import argparse
import logging
import math
import sys
import time
import warnings
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

import dynspec
from benchmarks.peer import Peer, first_gradient_seconds, problem_file
from dynspec.methods.base import Context
from dynspec.methods.fit import task as fit
from dynspec.methods.fit.options import FitOptions
from dynspec.methods.profile import task as profile
from dynspec.methods.profile.options import ProfileOptions
from tests.tasks import InProcess

NAME = "Boehm_JProteomeRes2014"
THRESHOLD = 1.920729
TOLERANCE = 0.02  # of an interval's width in log10: pyPESTO interpolates between its steps


def _own(context, names):
    profile.run(ProfileOptions(parameters=names[:1], starts=0), context)  # loads the compiled code
    start = time.process_time()
    outcome = profile.run(ProfileOptions(parameters=names), context)
    return outcome, time.process_time() - start


class _Pypesto:
    def __init__(self, estimates):
        from pypesto.optimize import FidesOptimizer, minimize

        first_gradient_seconds(NAME)
        self.peer, self.optimizer = Peer(NAME), FidesOptimizer(verbose=logging.CRITICAL)
        self.problem = self.peer.problem
        self.problem.set_x_guesses([self.problem.get_full_vector(self._point(estimates))])
        self.result = minimize(self.problem, self.optimizer, n_starts=1, progress_bar=False)

    def _point(self, values):
        return np.clip(self.peer.point(values), self.problem.lb + 1e-9, self.problem.ub - 1e-9)

    def intervals(self, names):
        """In log10, with None for a side that reaches its bound; and the CPU time."""
        from pypesto.profile import calculate_approximate_ci, parameter_profile

        indices, start = [self.problem.x_names.index(name) for name in names], time.process_time()
        parameter_profile(
            self.problem, self.result, self.optimizer, profile_index=indices, progress_bar=False
        )
        seconds, found, ratio = time.process_time() - start, {}, math.exp(-THRESHOLD)
        for name, index in zip(names, indices, strict=True):
            path = self.result.profile_result.list[0][index]
            ends = calculate_approximate_ci(path.x_path[index], path.ratio_path, ratio)
            found[name] = [None if path.ratio_path[-side] >= ratio else ends[side] for side in (0, 1)]
        return found, seconds

    def rise(self, name, values):
        """With `name` held at its value."""
        index, x = self.problem.x_names.index(name), self._point(values)
        place = self.peer.names.index(name)
        self.problem.fix_parameters(index, x[place])
        found = self.optimizer.minimize(self.problem, np.delete(x, place), "0")
        self.problem.unfix_parameters(index)
        return found.fval - self.result.optimize_result.fval[0]


def _row(name, outcome, theirs, peer):
    ours, points = outcome.fields["intervals"][name], outcome.tables["profiles"].query("name == @name")
    low, high = np.log10(outcome.fields["reached"][name])
    gaps, rises = [], []
    for own, other, place in zip(ours, theirs, (0, -1), strict=True):
        is_open = own is None, other is None
        gaps.append(0.0 if all(is_open) else math.inf if any(is_open) else abs(math.log10(own) - other))
        if own is not None:
            rises.append(peer.rise(name, dict(points.iloc[place, 3:]) | {name: own}))
    shown = [
        " to ".join("open" if end is None else f"{end:.4g}" for end in ends)
        for ends in (ours, [end if end is None else 10**end for end in theirs])
    ]
    gap = max(gaps) / (high - low)
    print(f"| {name} | {' | '.join(shown)} | {gap:.2%} | {', '.join(f'{each:.3f}' for each in rises)} |")
    return gap <= TOLERANCE and all(abs(each - THRESHOLD) < 0.01 for each in rises)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parameters", nargs="*", help="by default, all")
    problem = dynspec.load(problem_file(NAME)).symbolic
    names = parser.parse_args().parameters or list(problem.estimated)
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        context = Context(problem, InProcess(0), {})
        context = replace(context, earlier={"fit": fit.run(FitOptions(starts=20), context)})
        outcome, own_seconds = _own(context, names)
        peer = _Pypesto(outcome.others["fit"].fields["parameters"])
        theirs, seconds = peer.intervals(names)
        print("| Parameter | dynspec | pyPESTO | Difference, of the width | pyPESTO's rise at our ends |")
        print("|---" * 5 + "|")
        agreements = [_row(name, outcome, theirs[name], peer) for name in names]
    print(f"| CPU seconds | {own_seconds:.2f} | {seconds:.1f} | {seconds / own_seconds:.0f}× faster | |")
    return not all(agreements)


if __name__ == "__main__":
    sys.exit(main())

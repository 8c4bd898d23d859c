"""A pyABC sampler that simulates in batches, on dynspec's executor."""

import math
import time
from dataclasses import replace
from typing import Any

import numpy as np
import pandas
import pyabc

from dynspec.engines.native import Floats
from dynspec.methods.abc.acceptance import Tempered, Within
from dynspec.methods.abc.batches import Batches, run_batch
from dynspec.methods.abc.budget import Budget
from dynspec.methods.abc.history import generations_with_data
from dynspec.methods.abc.models import Models
from dynspec.methods.abc.options import AbcOptions
from dynspec.methods.abc.particles import Generation, Particles
from dynspec.methods.abc.proposal import Kernel, Proposal, Standard
from dynspec.methods.base import Executor, UnitResult
from dynspec.methods.shared.packing import unpacked
from dynspec.problem import RunError

_EVEN_SHARE = 0.3  # of the proposals, spread evenly over the models, so that none dies out for good
_BATCHES = {False: 8, True: 16}  # in a generation, by whether the simulator is the user's own
_WIDE_SHARE = {True: 0.3, False: 0.5}  # by whether it is exact, where tempering already widens each proposal
_LARGEST_BATCH = 8192
_LONGEST_ROUND = 256  # batches; under a limit on time, each that comes too late still costs a checkpoint
_HOPELESS = 200  # simulations, if all have failed
# How many of a generation's proposals are recorded at most, and how many values in all
_FOR_SCALES, _FOR_TRAINING = (4000, 200_000), (20_000, 1_000_000)
_FOR_TEMPERATURES, _FEWEST_RECORDS = 1000, 500


class Perturbation(pyabc.transition.Transition):
    """`Kernel` as a pyABC transition. Until it has enough particles to fit, it is the prior."""

    def __init__(self, dimension: int, wide_share: float) -> None:
        self.kernel, self.wide_share = Standard(dimension), wide_share

    def fit(self, X: pandas.DataFrame, w: Floats) -> None:
        if len(X) > X.shape[1] + 2:
            self.kernel = Kernel(X.to_numpy(), w, self.wide_share)

    def rvs_single(self) -> Any:
        point = self.kernel.draw(1, np.random.default_rng(np.random.randint(1 << 31)))[0]
        return pyabc.Parameter(dict(zip(self.X.columns, point, strict=True)))

    def pdf(self, x: Any) -> Any:
        points = np.column_stack([x[name] for name in self.X.columns])
        densities = np.exp(self.kernel.log_density(points))
        return densities if isinstance(x, pandas.DataFrame) else float(densities[0])


class BatchSampler(pyabc.sampler.Sampler):
    """It keeps the first particles to be accepted in the order of their proposal, so speed plays no part."""

    def __init__(
        self, models: Models, options: AbcOptions, exact: bool, budget: Budget, executor: Executor
    ) -> None:
        super().__init__()
        self.models, self.options, self.exact = models, options, exact
        self.budget, self.executor = budget, executor
        wide_share = _WIDE_SHARE[exact] if options.wide_share is None else options.wide_share
        self.transitions = [Perturbation(dimension, wide_share) for dimension in models.dimensions]
        self.generations: list[Generation] = []  # from the calibration on; the last may be cut short
        self.recorded: Particles  # the first proposals of the last generation, accepted or not
        self.remark = ""  # part of each stage's name: whatever else sets its checkpoints apart

    def proposal(self) -> Proposal:
        """For the next generation."""
        count = len(self.transitions)
        shares = np.full(count, 1 / count)
        if len(self.generations) > 1:
            shares = _EVEN_SHARE * shares + (1 - _EVEN_SHARE) * self.generations[-1].probabilities(count)
        kernels = [transition.kernel for transition in self.transitions]
        if self.exact and self.generations and self.generations[-1].level == 1:
            # Accepting by the likelihood narrows a proposal, so one from the posterior itself is too narrow.
            kernels = [kernel.widened() for kernel in kernels]
        return Proposal(shares, kernels)

    def sample_until_n_accepted(
        self, n: int, simulate_one: Any, t: int, *, all_accepted: bool = False, ana_vars: Any = None, **_: Any
    ) -> Any:
        rule: Tempered | Within
        if all_accepted:
            rule = Tempered() if self.exact else Within()
        elif self.exact:
            rule = ana_vars.acceptor.rule(t, float(ana_vars.eps(t)), self.generations[-1])
        else:
            rule = ana_vars.distance_function.rule(t, ana_vars.eps)
        generation = self._generate(
            "calibration" if all_accepted else f"generation {t + 1}{self.remark}", rule, n
        )
        self._forget_old_data()
        self.generations.append(generation)
        self.nr_evaluations_ = generation.proposals
        sample, particles = self._create_empty_sample(), generation.particles
        sample.ok = len(particles) == n
        if sample.ok:
            columns = (particles.models.tolist(), particles.points, particles.weights.tolist())
            sample.accepted_particles = [
                pyabc.Particle(model, point, weight, {"data": data, "score": score}, score)
                for model, point, weight, data, score in zip(
                    *columns, particles.data, particles.scores, strict=True
                )
            ]
        elif all_accepted:
            raise self.nothing_found()
        return sample

    def nothing_found(self) -> RunError:
        """For a run that has no generation to show."""
        last, limit = self.generations[-1], "max_seconds" if self.budget.is_late else "max_simulations"
        message = f"the budget ended before the first generation, after {self.budget.spent:,} simulations."
        if (
            self.exact
            and len(self.generations) == 1
            and len(last.particles) < (last.simulations - last.failed) / 2
        ):
            message += (
                f" Only {len(last.particles):,} of them could have given the data under the noise model."
            )
        if last.failed:
            message += f" {last.failed:,} failed, the first because {last.cause}."
        return RunError(f"{message}\n  Raise '{limit}', or lower 'population'.")

    def _forget_old_data(self) -> None:
        """Those that the history will not store, even if the generation to come is given up."""
        index = len(self.generations) - 1 - generations_with_data(self.models, self.options.population)
        if index >= 0:
            old = self.generations[index]
            self.generations[index] = replace(old, particles=old.particles.without_data())

    def _generate(self, stage: str, rule: Tempered | Within, wanted: int) -> Generation:
        began, budget = time.monotonic(), self.budget
        rate = 1.0 if not self.generations else min(self.generations[-1].acceptance, 0.5)
        batches = Batches(
            self.models, self.proposal(), rule, self._size(wanted / rate), self._records(), budget.deadline
        )
        results: list[UnitResult] = []
        accepted: list[Particles] = []
        units = count = simulations = failed = 0
        while count < wanted and budget.left >= batches.size and not budget.is_late:
            # Each round tells the rate better, and aims a little short, as a surplus is wasted.
            needed = (wanted - count) * simulations / (count + math.sqrt(count) + 1)
            needed = min(needed, 8 * simulations) or min(0.7 / rate, 2) * wanted
            more = min(math.ceil(needed / batches.size), budget.left // batches.size, _LONGEST_ROUND)
            for result in self.executor.map(stage, run_batch, batches, range(units, units + more)):
                if result["simulations"]:
                    results.append(result)
                    accepted.append(self._particles(result["accepted"]))
                    count, failed = count + len(accepted[-1]), failed + result["failed"]
                    simulations += result["simulations"]
                    budget.spent += result["simulations"]
            units += more
            if failed == simulations >= _HOPELESS:
                break
        cause = next((result["cause"] for result in results if result["cause"]), "")
        if failed == simulations > 0 and (failed >= _HOPELESS or not self.generations):
            raise RunError(f"all {failed:,} simulations of the {stage} failed. The first, because {cause}")
        particles = Particles.joined(accepted)[:wanted] if results else Particles(np.empty((0, 4)), 0)
        proposals = simulations
        if count >= wanted:
            last = int(particles.numbers[-1])
            proposals = min(last + 1, simulations)
            recorded = Particles.joined([self._particles(result["recorded"]) for result in results])
            self.recorded = recorded[recorded.numbers <= last]
        seconds = time.monotonic() - began
        return Generation(stage, rule.level, particles, proposals, simulations, failed, cause, seconds)

    def _particles(self, table: Any) -> Particles:
        return Particles(unpacked(table), max(self.models.dimensions))

    def _size(self, expected: float) -> int:
        """It follows from earlier results alone, and never from the clock or the number of workers."""
        is_external = any(model.problem.model.external for model in self.models.each)
        # A rate can jump, so a batch outgrows the population only slowly.
        size = min(expected / _BATCHES[is_external], max(self.options.population, expected / 64))
        return self.options.batch or min(math.ceil(size), _LARGEST_BATCH)

    def _records(self) -> int:
        if self.exact:
            return _FOR_TEMPERATURES
        wanted, values = _FOR_TRAINING if self.options.learn and not self.remark else _FOR_SCALES
        return max(min(wanted, values // len(self.models.observed)), _FEWEST_RECORDS)

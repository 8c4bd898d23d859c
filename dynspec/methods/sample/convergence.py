"""Whether chains may be trusted as draws from the posterior."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dynspec.engines.native import Floats
from dynspec.methods.posterior import mixing
from dynspec.methods.sample.chain import Chain
from dynspec.methods.sample.modes import Mode
from dynspec.methods.sample.posterior import Posterior
from dynspec.problem.errors import listing

MOST_DIVERGENT = 0.001  # of the draws
_UNMISSABLE = 0.05  # a mode's share of the mass, by its normal approximation


@dataclass(frozen=True, eq=False)
class Convergence:
    names: Sequence[str]
    rhat: Floats
    bulk_ess: Floats
    tail_ess: Floats
    min_ess: float
    max_rhat: float
    draws: int  # over all chains
    divergences: int
    visits: Floats  # by chain and mode: the share of its draws that are there
    missed_modes: int

    @property
    def smallest_ess(self) -> float:
        return float(min(self.bulk_ess.min(), self.tail_ess.min()))

    @property
    def diverges(self) -> bool:
        return self.divergences > MOST_DIVERGENT * self.draws

    @property
    def is_split(self) -> bool:
        """Whether the chains fail to cross between modes."""
        is_shunned = (self.visits.max(axis=0) > 0.5) & (self.visits.min(axis=0) < 0.01)
        return bool(is_shunned.any() or self.missed_modes)

    @cached_property
    def faults(self) -> list[str]:
        """None if the chains have converged."""
        return list(self._faults())

    def _faults(self) -> Iterator[str]:
        if names := self._worst_first(self.rhat, self.max_rhat):
            size = f"reaches {self.rhat.max():.3f}" if np.isfinite(self.rhat).all() else "is infinite"
            yield f"the chains disagree about {names} (R-hat {size}; the limit is {self.max_rhat})"
        if names := self._worst_first(-np.minimum(self.bulk_ess, self.tail_ess), -self.min_ess):
            yield (
                f"there are too few effective draws of {names} "
                f"(as few as {int(self.smallest_ess):,}; {self.min_ess:,g} are needed)"
            )
        if self.diverges:
            yield f"{self.divergences:,} of {self.draws:,} trajectories diverged (the limit is {MOST_DIVERGENT:.1%})"
        if self.missed_modes:
            yield f"no chain has visited {self.missed_modes} of the {self.visits.shape[1]} modes that the fit found"

    def _worst_first(self, values: Floats, limit: float) -> str:
        return listing([self.names[i] for i in np.argsort(-values) if not values[i] <= limit], 4)


def assess(
    posterior: Posterior, chains: Sequence[Chain], modes: Sequence[Mode], min_ess: float, max_rhat: float
) -> Convergence:
    values = np.stack([chain.values for chain in chains])
    nearest = [np.argmax([mode.log_density(z) for mode in modes], axis=0) for z in posterior.to_z(values)]
    visits = np.array([np.bincount(each, minlength=len(modes)) / len(each) for each in nearest])
    return Convergence(
        posterior.names,
        mixing.rhat(values),
        mixing.bulk_ess(values),
        mixing.tail_ess(values),
        min_ess,
        max_rhat,
        values.shape[0] * values.shape[1],
        sum(int(np.sum(chain.statistics.get("diverging", 0))) for chain in chains),
        visits,
        sum(mode.share > _UNMISSABLE and not seen.any() for mode, seen in zip(modes, visits.T, strict=True)),
    )

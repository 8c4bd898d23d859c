"""The unit of work: propose a batch of particles, simulate them, and keep the accepted ones."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from dynspec.methods.abc.acceptance import Tempered, Within
from dynspec.methods.abc.models import Models
from dynspec.methods.abc.particles import Particles
from dynspec.methods.abc.proposal import Proposal
from dynspec.methods.base import UnitResult
from dynspec.methods.shared.packing import packed

_MOST_VALUES = 1 << 20  # simulated at a time
_GLANCE = 0.05  # seconds between looks at the clock, if simulations are shorter


@dataclass(frozen=True)
class Batches:
    """Those of one generation."""

    models: Models
    proposal: Proposal
    rule: Tempered | Within
    size: int
    recorded: int  # so many of the generation's first proposals are kept, whether accepted or not
    deadline: float  # as `time.time()`


def run_batch(batches: Batches, unit: int, generator: np.random.Generator) -> UnitResult:
    """The weights of recorded particles are of the prior to the proposal, without their acceptance."""
    proposal, exact = batches.proposal, isinstance(batches.rule, Tempered)
    all_models, all_points = proposal.draw(batches.size, generator)
    accepted, recorded, count, failed, cause = [], [], 0, 0, ""
    for piece in pieces(batches.size, len(batches.models.data), batches.deadline):
        which, points = all_models[piece], all_points[piece]
        outputs = batches.models.simulate(which, points, generator, exact)
        scores, passes, log_factors = batches.rule(outputs, generator)
        numbers = unit * batches.size + np.arange(piece.start, piece.stop)
        noted = (numbers < batches.recorded) & ~outputs.failed & np.isfinite(scores)
        weighed, log_ratios = passes | (noted & exact), np.zeros(len(points))
        log_ratios[weighed] = proposal.log_ratio(which[weighed], points[weighed])
        columns, data = (which, numbers, scores), outputs.data
        accepted.append(Particles.of(*columns, log_ratios + log_factors, points=points, data=data)[passes])
        recorded.append(
            Particles.of(*columns, log_ratios, points=points, data=data[:, :0] if exact else data)[noted]
        )
        count, failed, cause = piece.stop, failed + int(outputs.failed.sum()), cause or outputs.cause
    kept = {"accepted": accepted, "recorded": recorded} if count else {}
    found: UnitResult = {name: packed(Particles.joined(parts).table) for name, parts in kept.items()}
    return found | {"simulations": count, "failed": failed, "cause": cause}


def pieces(count: int, width: int, deadline: float) -> Iterator[slice]:
    """Parts of a batch that fit in memory and, under a limit on time, are over soon enough to keep it."""
    most = max(_MOST_VALUES // width, 1)
    first, size = 0, most if math.isinf(deadline) else 1
    while first < count and (began := time.time()) < deadline:
        piece = slice(first, min(first + size, count))
        yield piece
        first, size = piece.stop, min(4 * size, most) if time.time() - began < _GLANCE else size

"""What a run of ABC-SMC has found."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dynspec.engines.native import Floats
from dynspec.methods.abc.acceptance import Metric
from dynspec.methods.abc.learning import Learned
from dynspec.methods.abc.models import Models
from dynspec.methods.abc.particles import Generation, Particles
from dynspec.methods.abc.result import Stop
from dynspec.methods.posterior.draws import Draws


@dataclass(frozen=True)
class Inference:
    models: Models
    method: str
    generations: Sequence[Generation]
    attempts: Sequence[Generation]  # those, with the calibration and a last one that was given up
    stopped: Stop
    history: bytes  # in pyABC's SQLite format
    metric: Metric | None = None  # of the last generation
    learned: Learned | None = None

    @property
    def last(self) -> Generation:
        return self.generations[-1]

    @property
    def is_tempered(self) -> bool:
        return self.method == "exact" and self.last.level > 1

    @property
    def has_variants(self) -> bool:
        return len(self.models.names) > 1

    @cached_property
    def probabilities(self) -> Floats:
        return self.last.probabilities(len(self.models.names)).clip(max=1.0)

    @property
    def standard_errors(self) -> Floats:
        """Of the probabilities, as ratios of sums of independent weights."""
        particles = self.last.particles
        deviations = np.eye(len(self.probabilities))[particles.models] - self.probabilities
        return np.sqrt(particles.weights**2 @ deviations**2).round(12)

    @property
    def best(self) -> int:
        return int(self.probabilities.argmax())

    @property
    def targets(self) -> list[str]:
        """What a regression predicts."""
        if not self.has_variants:
            return self.models.each[0].names
        pairs = zip(self.models.names, self.models.each, strict=True)
        return [*(f"{name} ({variant})" for variant, model in pairs for name in model.names), "the variant"]

    def particles(self, model: int, generation: int = -1) -> Particles:
        particles = self.generations[generation].particles
        return particles[particles.models == model]

    def draws(self, model: int, generation: int = -1) -> Draws | None:
        """None if that model has no particles, or no parameters."""
        own, each = self.particles(model, generation), self.models.each[model]
        if not (len(own) and each.names):
            return None
        doubt = f"the run ended at temperature {self.last.level:.3g}, before it reached 1" * self.is_tempered
        scores = {"log_likelihood" if self.method == "exact" else "distance": own.scores[None]}
        return Draws(each.names, each.natural(own.points)[None], own.weights[None], scores, doubt)

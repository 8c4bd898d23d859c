"""The temperatures of exact inference: pyABC's rules, with the acceptance rate predicted from arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyabc
from pyabc.distance import SCALE_LOG
from pyabc.epsilon.temperature import match_acceptance_rate
from scipy.special import softmax

from dynspec.methods.abc.acceptance import Tempered
from dynspec.methods.abc.particles import Generation
from dynspec.methods.abc.sampler import BatchSampler
from dynspec.methods.posterior.draws import kish_size

_TARGET_RATE = 0.3
# The share of the ESS that a lower normalisation must be expected to leave: more while particles come cheap
_KEPT_IF_CHEAP, _KEPT_IF_DEAR = 0.8, 0.55
_REDUCTIONS = np.log(np.geomspace(1, 30, 35))  # of the normalisation, after tempering
_FEWEST_TO_JUDGE = 10  # effective particles
_NEARLY_ONE = 1.5  # a generation at a lower temperature would cost as much as the last, and add nothing


class PredictedAcceptance(pyabc.TemperatureScheme):
    """pyABC's `AcceptanceRateScheme`, among the simulations that could have given the data.

    If the others counted too, and were many, no temperature would reach the target.
    """

    def __init__(self, sampler: BatchSampler) -> None:
        self._sampler = sampler

    def __call__(self, pdf_norm: float, **_: Any) -> float:
        recorded = self._sampler.recorded
        if not len(recorded):
            recorded = self._sampler.generations[-1].particles
        log_weights = recorded.log_weights - self._sampler.proposal().log_ratio(
            recorded.models, recorded.points
        )
        with np.errstate(over="ignore"):
            return match_acceptance_rate(
                softmax(log_weights), recorded.scores, pdf_norm, SCALE_LOG, _TARGET_RATE
            )


class Acceptor(pyabc.StochasticAcceptor):
    """pyABC normalises by the largest likelihood found. This goes lower, as far as that costs little ESS.

    More is then accepted, and weights make up for it, so the result is exact either way.
    """

    def rule(self, t: int, temperature: float, last: Generation) -> Tempered:
        largest, particles = float(self.pdf_norms[t]), last.particles
        log_shares = particles.log_weights + (particles.scores - largest) * (1 / temperature - 1 / last.level)
        shares = softmax(log_shares)  # of the last particles, under the next target
        if kish_size(shares) < _FEWEST_TO_JUDGE:
            return Tempered(temperature, largest)
        factors = np.exp(np.maximum((particles.scores - largest) / temperature + _REDUCTIONS[:, None], 0.0))
        kept = _KEPT_IF_CHEAP if last.acceptance > _TARGET_RATE else _KEPT_IF_DEAR
        affordable = (factors @ shares) * ((1 / factors) @ shares) <= 1 / kept
        return Tempered(temperature, largest - temperature * _REDUCTIONS[affordable.cumprod().sum() - 1])


def _lowest(temperatures: Sequence[float]) -> float:
    return min(temperatures) if min(temperatures) >= _NEARLY_ONE else 1.0


def exact_parts(sampler: BatchSampler) -> dict[str, Any]:
    """Arguments of `pyabc.ABCSMC`."""
    predicted = PredictedAcceptance(sampler)
    return {
        "distance_function": pyabc.FunctionKernel(lambda x, **_: x["score"], SCALE_LOG),
        "eps": pyabc.Temperature(
            [predicted, pyabc.ExpDecayFixedRatioScheme(max_rate=1.0)], _lowest, predicted
        ),
        "acceptor": Acceptor(),
    }

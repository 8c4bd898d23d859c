"""Information criteria: how well a model fits, less what its parameters could fit by chance.

Akaike, IEEE Trans Automat Contr 19:716 (1974); Hurvich and Tsai, Biometrika 76:297 (1989);
Schwarz, Ann Stat 6:461 (1978). Lower is better. `nllh` is the least negative log-likelihood, without priors.
"""

import math
from collections.abc import Callable, Sequence
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Criterion = Literal["AIC", "AICc", "BIC"]


def aic(nllh: float, parameters: int, measurements: int) -> float:
    return 2 * nllh + 2 * parameters


def aicc(nllh: float, parameters: int, measurements: int) -> float:
    """Infinite unless there are at least two more measurements than parameters."""
    spare = measurements - parameters - 1
    if spare <= 0:
        return math.inf
    return aic(nllh, parameters, measurements) + 2 * parameters * (parameters + 1) / spare


def bic(nllh: float, parameters: int, measurements: int) -> float:
    return 2 * nllh + parameters * math.log(measurements)


CRITERIA: dict[Criterion, Callable[[float, int, int], float]] = {"AIC": aic, "AICc": aicc, "BIC": bic}


def weights(values: Sequence[float] | NDArray[np.float64]) -> NDArray[np.float64]:
    """Each model's share of the support among those compared. One with no finite value gets none."""
    scores = np.asarray(values, float)
    finite = np.isfinite(scores)
    shares = np.zeros(len(scores))
    if finite.any():
        shares[finite] = np.exp((scores[finite].min() - scores[finite]) / 2)
        shares /= shares.sum()
    return shares

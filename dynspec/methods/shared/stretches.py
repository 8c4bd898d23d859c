"""Times that follow a course from one change of its experiment to the next, so that no peak is cut off."""

import numpy as np
from numpy.typing import NDArray

from dynspec.problem import Experiment

Floats = NDArray[np.float64]

_INSIDE = 1e-7  # of a stretch: how far its first and last time keep from the changes
_SHORTEST = 1e-9  # relative to the times; changes that are closer make one instant
_AFTER_A_DOSE, _MOST_DOSES = 24, 50


def stretches(experiment: Experiment, first: float, last: float) -> Floats:
    """A row for each: when it begins and ends."""
    edges = np.unique([first, last, *(p.start for p in experiment.periods if first < p.start < last)])
    pairs = np.column_stack([edges[:-1], edges[1:]])
    return pairs[np.diff(edges) > _SHORTEST * min(max(abs(first), abs(last)), last - first)]


def times_within(spans: Floats, points: int) -> Floats:
    """Densest where a stretch begins, since that is where a dose acts fastest."""
    shares = (np.linspace(0, 1, points) ** 2).clip(_INSIDE, 1 - _INSIDE)
    return np.unique(spans[:, :1] + np.diff(spans) * shares)


def times_for_doses(experiment: Experiment, last: float) -> Floats:
    """What equal steps need besides, if the experiment changes on the way."""
    spans = stretches(experiment, experiment.start, last)
    return times_within(spans, _AFTER_A_DOSE) if 1 < len(spans) <= _MOST_DOSES else np.empty(0)

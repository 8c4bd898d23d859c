"""The peak, the trough and the area of each simulated course, within a window of time."""

import numpy as np

from dynspec.methods.shared.stretches import Floats, stretches, times_within
from dynspec.problem import Experiment

SUMMARIES = ("peak", "peak_time", "trough", "area")
_POINTS, _FEWEST_IN_A_STRETCH = 800, 50


def window_times(experiment: Experiment, window: tuple[float, float]) -> Floats:
    spans = stretches(experiment, *window)
    return times_within(spans, max(_POINTS // len(spans), _FEWEST_IN_A_STRETCH))


def summarised(times: Floats, courses: Floats) -> Floats:
    """From values by time and draw to `SUMMARIES` by draw. A course with a gap has none."""
    with np.errstate(all="ignore"):
        area = np.diff(times) @ (courses[1:] + courses[:-1]) / 2
    found = np.stack([courses.max(axis=0), times[courses.argmax(axis=0)], courses.min(axis=0), area])
    return np.where(np.isfinite(area), found, np.nan)

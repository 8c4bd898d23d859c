"""Many small networks side by side, each added to the known terms, with their losses and gradients."""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from dynspec.engines.lanes import padded
from dynspec.engines.native import Floats, Ints
from dynspec.methods.discover.paper import windows
from dynspec.methods.discover.paper.field import Field
from dynspec.methods.discover.paper.rows import Rows

_STEPS_PER_SPREAD = 5  # an output of 1 moves a state by its sd in this many typical steps
_FIRST_OUTPUT = 0.1  # a network starts out small, so that its first solves stay finite


class Networks:
    """Perceptrons with tanh units. A network is one row of weights.

    They see the states, and whatever else varies in the library's terms, in units of their sds.
    """

    def __init__(self, field: Field, rows: Rows, hidden: Sequence[int]) -> None:
        self.field, count = field, len(field.states)
        inputs = np.hstack([rows.filled, rows.timed_settings])
        self.feeds = [*range(count), *(i for i in field.drivers if np.ptp(inputs[:, i]) > 0)]
        self.centres = inputs[:, self.feeds].mean(axis=0)
        self.scales = 1 / np.append(rows.spreads, inputs[:, self.feeds[count:]].std(axis=0))
        is_learned = np.array([state in field.library for state in field.states])
        self.speeds = is_learned * rows.spreads / (_STEPS_PER_SPREAD * np.median(rows.steps[rows.steps > 0]))
        self.sizes = [len(self.feeds), *hidden, count]
        self.lengths = [(a + 1) * padded(b) for a, b in itertools.pairwise(self.sizes)]

    def layers(self, weights: Floats) -> list[Floats]:
        """Views [..., 1 + input, unit], whose first rows are the biases."""
        parts = zip(np.split(weights, np.cumsum(self.lengths)[:-1], axis=-1), self.sizes[1:], strict=True)
        return [part.reshape(*part.shape[:-1], -1, padded(size))[..., :size] for part, size in parts]

    def first_weights(self, members: int, generator: np.random.Generator) -> Floats:
        weights = np.zeros((members, sum(self.lengths)))
        for layer in self.layers(weights):
            layer[:] = generator.uniform(-1, 1, layer.shape) / math.sqrt(layer.shape[1] - 1)
        self.layers(weights)[-1][:] *= _FIRST_OUTPUT
        return weights

    def output(self, weights: Floats, inputs: Floats) -> Floats:
        """One network's part of the rates. `inputs` are the states, followed by the settings and time."""
        x = (inputs[..., self.feeds] - self.centres) * self.scales
        *hidden, last = self.layers(weights)
        for layer in hidden:
            x = np.tanh(layer[0] + x @ layer[1:])
        return (last[0] + x @ last[1:]) * self.speeds


class Losses:
    """The mean squared error of solves from given rows, in units of the states' sds, for each network."""

    def __init__(self, networks: Networks, rows: Rows, longest: int) -> None:
        """No solve may cross more than `longest` intervals."""
        field, count = networks.field, len(networks.field.states)
        substeps, widths = field.substeps(rows), [padded(size) for size in networks.sizes]
        first_value = np.cumsum([0, *(1 + width for width in widths), count * (1 + count)])
        tape = np.zeros((longest * substeps * windows.STAGES, first_value[-1]))
        tape[:, first_value[:-2]] = 1.0
        self._kernel = field.linearised
        self._work = windows.Windows(
            code=self._kernel.code,
            inputs=np.zeros(count + rows.settings.shape[1] + 1),
            states=count,
            setting_count=rows.settings.shape[1],
            **{name: getattr(rows, name) for name in ("times", "steps", "values", "filled", "settings")},
            following=np.minimum(rows.following, longest),
            precisions=networks.scales[:count] ** 2,
            substeps=substeps,
            layers=len(networks.lengths),
            widths=widths,
            first_weight=np.cumsum([0, *networks.lengths]),
            **{name: getattr(networks, name) for name in ("sizes", "feeds", "centres", "scales", "speeds")},
            first_value=first_value,
            tape=tape,
            errors=np.zeros(longest * count),
            **{name: np.zeros(count) for name in ("x", "slope", "carried")},
            signals=np.zeros(first_value[-1]),
        )

    def __call__(
        self, weights: Floats, starts: Sequence[Ints], lengths: Ints, differentiates: bool = True
    ) -> tuple[Floats, Floats]:
        """And their gradients. Each network has its rows to start from, and a number of intervals to cross."""
        work, gradients = self._work, np.zeros(weights.shape)
        squares, counts = np.zeros((2, len(weights)))
        work.members, work.weights, work.lengths = len(weights), weights, lengths
        work.first_start, work.starts = np.cumsum([0, *map(len, starts)]), np.concatenate(starts)
        work.squares, work.counts, work.gradients = squares, counts, gradients
        work.differentiates = differentiates
        windows.solve(work)
        counts = np.maximum(counts, 1)
        return squares / counts, gradients / counts[:, None]

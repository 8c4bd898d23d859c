"""Train a whole grid of networks as one batch, on sliding windows, and choose by validation loss."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from dynspec.engines.native import Floats, Ints
from dynspec.methods.discover.options import NetworkOptions
from dynspec.methods.discover.paper.network import Losses, Networks
from dynspec.methods.discover.paper.rows import HORIZON, Rows

PAPER_EPOCHS = 10
SHORT_STEPS = 500
_SHORT_CHECKS = 5
_MOST_VALIDATED = 50  # stretches
_DECAYS, _EPSILON = (0.9, 0.999), 1e-8  # Adam's usual constants


@dataclass(frozen=True)
class Member:
    """One cell of the grid."""

    window: int
    batch_size: int
    learning_rate: float
    steps: int
    between_checks: int  # steps; an epoch, unless the training is short
    anneals: bool = False  # the rate falls to zero over the second half


@dataclass(frozen=True, eq=False)
class Trained:
    """A member at its best check."""

    member: Member
    weights: Floats
    loss: float  # on the validation rows; inf if no solve was finite
    step: int


def grid(options: NetworkOptions, rows: Rows, is_thorough: bool) -> list[Member]:
    """Those with the most steps come first, so that the batch shrinks from its end."""
    members = []
    for window, size, rate in itertools.product(options.windows, options.batch_sizes, options.learning_rates):
        epoch = math.ceil(len(rows.window_starts(window)) / size)
        if options.epochs or (is_thorough and PAPER_EPOCHS * epoch > SHORT_STEPS):
            members.append(Member(window, size, rate, (options.epochs or PAPER_EPOCHS) * epoch, epoch))
        else:
            members.append(Member(window, size, rate, SHORT_STEPS, SHORT_STEPS // _SHORT_CHECKS, True))
    return sorted(members, key=lambda member: -member.steps)


def batches(starts: Ints, size: int, generator: np.random.Generator) -> Iterator[Ints]:
    """Epoch after epoch, each in a new order."""
    while True:
        order = generator.permutation(starts)
        yield from (order[first : first + size] for first in range(0, len(order), size))


def descend(
    losses: Losses, members: Sequence[Member], weights: Floats, streams: Sequence[Iterator[Ints]]
) -> Iterator[int]:
    """Change `weights` in place by Adam (Kingma and Ba, 2015), and yield the number of each step."""
    moments = np.zeros((2, *weights.shape))
    rates, ends, anneals, lengths = (
        np.array(column)
        for column in zip(
            *((m.learning_rate, m.steps, m.anneals, m.window - 1) for m in members), strict=True
        )
    )
    for step in range(1, members[0].steps + 1):
        active = int((ends >= step).sum())
        own, (mean, square) = weights[:active], moments[:, :active]
        _, gradient = losses(own, [next(stream) for stream in streams[:active]], lengths)
        with np.errstate(over="ignore"):  # a member whose solve blew up skips a batch
            gradient[~np.isfinite((gradient**2).sum(axis=1))] = 0.0
        mean += (1 - _DECAYS[0]) * (gradient - mean)
        square += (1 - _DECAYS[1]) * (gradient**2 - square)
        shares = np.where(anneals, np.minimum(1.0, 2 * (1 - (step - 1) / ends)), 1.0)
        sizes = (shares * rates / (1 - _DECAYS[0] ** step))[:active, None]
        own -= sizes * mean / (np.sqrt(square / (1 - _DECAYS[1] ** step)) + _EPSILON)
        yield step


def train(
    networks: Networks,
    rows: Rows,
    validation: Rows,
    members: Sequence[Member],
    generator: np.random.Generator,
) -> list[Trained]:
    """Every member, best first."""
    weights = networks.first_weights(len(members), generator)
    streams = [
        batches(rows.window_starts(member.window), member.batch_size, own)
        for member, own in zip(members, generator.spawn(len(members)), strict=True)
    ]
    losses, validate = (
        Losses(networks, rows, max(m.window for m in members)),
        Validation(networks, validation),
    )
    best: dict[int, Trained] = {}
    for step in descend(losses, members, weights, streams):
        due = [i for i, each in enumerate(members) if step <= each.steps and step % each.between_checks == 0]
        for index, loss in zip(due, validate(weights[due]).tolist(), strict=True) if due else ():
            if index not in best or loss < best[index].loss:
                best[index] = Trained(members[index], weights[index].copy(), loss, step)
    return sorted(best.values(), key=lambda each: each.loss)


class Validation:
    """The losses of solves over the whole span of each sample."""

    def __init__(self, networks: Networks, rows: Rows) -> None:
        self._losses, self._starts = Losses(networks, rows, HORIZON), rows.whole_starts(_MOST_VALIDATED)

    def __call__(self, weights: Floats) -> Floats:
        starts, lengths = [self._starts] * len(weights), np.full(len(weights), HORIZON)
        losses, _ = self._losses(weights, starts, lengths, differentiates=False)
        return np.nan_to_num(losses, nan=math.inf, posinf=math.inf)

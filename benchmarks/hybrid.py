"""The paper's whole grid of 18 networks as one batch, against a plain loop over torchode and torch's Adam.

Both train the same networks, from the same weights and on the same batches of synthetic Lotka-Volterra data, and
validate after each epoch. The loop runs a share of each network's steps, and its time is scaled to all of them.
"""

import argparse
import math
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas
import torch
import torchode
from scipy.integrate import odeint

import dynspec
from dynspec.methods.discover.options import DiscoverOptions, NetworkOptions
from dynspec.methods.discover.paper import training
from dynspec.methods.discover.paper.field import Field
from dynspec.methods.discover.paper.network import Networks
from dynspec.methods.discover.paper.rows import Rows
from dynspec.methods.discover.task import prepare

SPEC = "model:\n  odes: {x1: 1.3*x1 + unknown, x2: -1.8*x2 + unknown}\ndata: data.csv\ntasks: [discover]\n"
GROWTH = torch.tensor([1.3, -1.8], dtype=torch.float64)
TIMES = np.linspace(0, 4, 41)
AGREEMENT = 0.01  # between the two validation losses of the median network


def setting(folder):
    """The paper's design: 200 training and 50 validation samples, with 1% proportional noise."""
    exact = odeint(lambda x, _: x * [1.3 - 0.9 * x[1], 0.8 * x[0] - 1.8], [0.4425, 4.6281], TIMES, rtol=1e-10)
    samples = exact * (1 + 0.01 * np.random.default_rng(0).standard_normal((250, *exact.shape)))
    replicates = np.repeat(np.arange(250), len(TIMES))
    frame = pandas.DataFrame(samples.reshape(-1, 2), columns=["x1", "x2"])
    splits = np.where(replicates < 200, "train", "validation")
    frame.assign(time=np.tile(TIMES, 250), replicate=replicates, split=splits).to_csv(
        folder / "data.csv", index=False
    )
    (folder / "spec.yaml").write_text(SPEC)
    equations, series, _ = prepare(DiscoverOptions(), dynspec.load(folder / "spec.yaml").symbolic)
    field = Field(equations)
    rows, validation = (
        Rows.of(series.only(n), equations.problem, field.settings_at) for n in ("train", "validation")
    )
    return Networks(field, rows, [8]), rows, validation


class Hybrid(torch.nn.Module):
    def __init__(self, networks, weights):
        super().__init__()
        self.centres, self.scales, self.speeds = map(
            torch.from_numpy, (networks.centres, networks.scales, networks.speeds)
        )
        self.network = torch.nn.Sequential(
            torch.nn.Linear(2, 8), torch.nn.Tanh(), torch.nn.Linear(8, 2)
        ).double()
        for linear, layer in zip(self.network[::2], networks.layers(weights), strict=True):
            linear.bias.data, linear.weight.data = torch.tensor(layer[0]), torch.tensor(layer[1:].T.copy())

    def forward(self, _, x):
        return GROWTH * x + self.speeds * self.network((x - self.centres) * self.scales)


def loop(networks, rows, validation, member, weights, generator):
    """One network's exact validation loss after its steps, and the seconds that those and a validation took."""
    model = Hybrid(networks, weights)
    term = torchode.ODETerm(model)
    usual, exact = (
        torchode.AutoDiffAdjoint(
            torchode.Dopri5(term), torchode.IntegralController(1e-3 * rtol, rtol, term=term)
        )
        for rtol in (1e-3, 1e-7)
    )
    optimiser = torch.optim.Adam(model.parameters(), member.learning_rate)

    def loss(table, starts, length, solver=usual):
        window = starts[:, None] + np.arange(length)
        times, values = torch.from_numpy(table.times[window]), torch.from_numpy(table.values[window])
        solution = solver.solve(torchode.InitialValueProblem(y0=values[:, 0], t_eval=times))
        return ((solution.ys - values)[:, 1:] * model.scales).square().mean()

    stream = training.batches(rows.window_starts(member.window), member.batch_size, generator)
    started = time.process_time()
    for _ in range(member.steps):
        optimiser.zero_grad()
        loss(rows, next(stream), member.window).backward()
        optimiser.step()
    trained = time.process_time()
    with torch.no_grad():
        loss(validation, validation.firsts, len(TIMES))
        seconds = trained - started, time.process_time() - trained
        return loss(validation, validation.firsts, len(TIMES), exact).item(), *seconds


def peer(networks, rows, validation, members, share):
    """Its seconds for the whole grid, the steps that it ran, and how far its losses are from dynspec's."""
    counts = [math.ceil(share * each.steps) for each in members]
    parts = [replace(each, steps=n, between_checks=n) for each, n in zip(members, counts, strict=True)]
    ours = {
        each.member: each.loss
        for each in training.train(networks, rows, validation, parts, np.random.default_rng(1))
    }
    generator = np.random.default_rng(1)
    weights, seconds, differences = networks.first_weights(len(members), generator), 0.0, []
    loop(
        networks, rows, validation, replace(parts[0], steps=2), weights[0], np.random.default_rng(0)
    )  # imports
    for member, part, first, own in zip(members, parts, weights, generator.spawn(len(members)), strict=True):
        value, stepping, validating = loop(networks, rows, validation, part, first, own)
        seconds += member.steps * (stepping / part.steps + validating / member.between_checks)
        differences.append(abs(ours[part] / value - 1))
    return seconds, sum(counts), np.median(differences)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=training.PAPER_EPOCHS)
    parser.add_argument("--share", type=float, default=0.02, help="of the steps, that the loop runs")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as folder:
        networks, rows, validation = setting(Path(folder))
    members = training.grid(NetworkOptions(epochs=arguments.epochs), rows, is_thorough=True)
    theirs, run, difference = peer(networks, rows, validation, members, arguments.share)
    started = time.process_time()
    best = training.train(networks, rows, validation, members, np.random.default_rng(1))[0]
    ours, steps = time.process_time() - started, sum(each.steps for each in members)
    print(f"{len(members)} networks, {arguments.epochs} epochs; the best validation loss is {best.loss:.2g}.")
    print(
        f"After the loop's steps, the two validation losses differ by {difference:.2%} for the median network.\n"
    )
    print("| Training | Steps run | CPU time for the grid (s) | Ratio |\n|---|---:|---:|---:|")
    print(f"| torchode, one network at a time | {run:,} | {theirs:,.0f} | |")
    print(f"| dynspec, as one batch | {steps:,} | {ours:.1f} | {theirs / ours:.0f} |")
    return 0 if difference < AGREEMENT else 1


if __name__ == "__main__":
    sys.exit(main())

"""Discover the epithelial-mesenchymal transition from the proportions of Wu, McDermott and MacLean (2025).

As in their paper: training on 200 augmented trajectories of A549 cells with TGF-β1 up to bin 9, extrapolation to
bin 13, and prediction of each other sample from its first bin. Errors are root mean squares, in proportions.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas
import yaml

import dynspec
from conformance import corpora

STATES = ["E", "I", "M"]
TRAINED, LAST_TRAINED = "A549", 9
FITS = 0.1
CLOSE = 0.2  # the paper calls a mean squared error below 0.04 a close fit

_LOSSES = {"model": {"odes": {state: f"-{state} + unknown" for state in STATES}}}
_TRANSITIONS = {
    "model": {"odes": {"E": "-a*E + unknown", "I": "a*E - b*I + unknown", "M": "b*I + unknown"}},
    "parameters": {name: {"bounds": [1e-4, 10], "value": 0.1} for name in "ab"},
}
SETUPS = {  # the first decides
    "nothing known": ({"model": {"odes": dict.fromkeys(STATES, "unknown")}}, {}),
    "known E → I → M": (_TRANSITIONS, {}),
    "the paper's losses and library": (_LOSSES, {"library": [{"polynomial": 1}, {"hill": [3]}]}),
}


def data():
    folder = corpora() / "discovery/emt"
    own = pandas.read_csv(folder / "augmented.csv.gz").set_axis(
        ["split", "replicate", "time", *STATES], axis=1
    )
    own = own[own["time"] >= 1]  # only the test rows have an earlier bin
    tables = [own.assign(experiment=TRAINED, replicate=own["split"] + own["replicate"].astype(str))]
    for path in sorted(folder.glob("emt_*_mean.csv")):
        table = pandas.read_csv(path, index_col=0)
        table = table.assign(I=table.filter(regex="^I").sum(axis=1))  # one has two intermediate states
        tables.append(
            table[STATES].reset_index(names="time").assign(experiment=path.stem[4:-5], split="test")
        )
    return pandas.concat(tables)


def discover(spec, options, table, folder):
    """The task's entry in result.json, and its course for the trained sample."""
    table.to_csv(folder / "data.csv", index=False)
    (folder / "emt.yaml").write_text(
        yaml.safe_dump(spec | {"data": "data.csv", "tasks": [{"discover": options}]})
    )
    run = dynspec.run(folder / "emt.yaml", folder / "run", workers=1, overwrite=True)
    courses = pandas.read_csv(run.path / "tasks/discover/trajectories.csv")
    return run.tasks[0], courses[courses["experiment"] == TRAINED]


def error(predicted, measured):
    return float(np.sqrt(np.mean((np.asarray(predicted) - np.asarray(measured)) ** 2)))


def describe(spec, found, course, means):
    """Prints the model, and tells whether it fits and extrapolates."""
    for state, terms in found["terms"].items():
        known = spec["model"]["odes"][state].removesuffix("unknown").removesuffix(" + ")
        print(f"    {state}' = {known}", *(f"{value:+.3g}*{term}" for term, value in terms.items()))
    for name, estimate in found["parameters"].items():
        print(f"    {name} = {estimate:.3g}")
    values = np.column_stack(
        [np.interp(means.index, course["time"], course[s], right=np.inf) for s in STATES]
    )
    late, total = means.index > LAST_TRAINED, values.sum(axis=1)
    fit, beyond = error(values[~late], means[~late]), error(values[late], means[late])
    print(
        f"\nError against the mean trajectory: {fit:.3f} up to bin {LAST_TRAINED}, and {beyond:.3f} beyond."
    )
    print(f"The proportions sum to between {total.min():.2f} and {total.max():.2f}.")
    print(f"The task reports fits: {found['fits']}, and {len(found['rivals'])} rivals.\n")
    return max(fit, beyond) < FITS


def main():
    table = data()
    tested = dict(list(table[table["split"] == "test"].groupby("experiment")))
    means = tested.pop(TRAINED).groupby("time")[STATES].mean()
    errors = {
        "no model: the A549 curve": {n: error(means[: len(own)], own[STATES]) for n, own in tested.items()}
    }
    passed = {}
    for name, (spec, options) in SETUPS.items():
        with tempfile.TemporaryDirectory() as scratch:
            started = time.process_time()
            found, course = discover(spec, options, table, Path(scratch))
        print(f"## {name} ({time.process_time() - started:.0f} CPU-seconds)\n")
        passed[name], errors[name] = describe(spec, found, course, means), found["prediction_errors"]
    others = pandas.DataFrame(errors, dtype=float).fillna(np.inf)
    print("## Errors on the other samples\n")
    print("| Sample | " + " | ".join(others) + " |\n" + "|---" * (1 + others.shape[1]) + "|")
    for name, row in [*others.iterrows(), ("median", others.median())]:
        print(f"| {name} | " + " | ".join(f"{value:.3f}" for value in row) + " |")
    print(
        f"| below {CLOSE} | "
        + " | ".join(f"{count} of {len(others)}" for count in (others < CLOSE).sum())
        + " |\n"
    )
    for name, has_passed in passed.items():
        print(
            f"{name}: {'fits and extrapolates' if has_passed else 'does NOT fit and extrapolate'} within {FITS}."
        )
    return not next(iter(passed.values()))


if __name__ == "__main__":
    sys.exit(main())

"""CPU seconds from a synthetic table to a checked problem, at two sizes. `--quick` takes a tenth of the rows."""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas

import dynspec

MODEL = "model: {states: {x: 1, y: 0}, odes: {x: -k*x}}\nparameters: {k: 1}\n"
CLOCK = "time: {unit: h, zero: 2024-01-01}\n"


def tables(rows):
    """What each is, how it is saved, and what the spec must add."""
    rng = np.random.default_rng(0)
    wide = pandas.DataFrame({"time": rng.uniform(0, 100, rows).round(4), "x": rng.normal(size=rows).round(6)})
    long = wide.rename(columns={"x": "value"}).assign(
        experiment=[f"e{row % 200}" for row in range(rows)],
        observable=rng.choice(["x", "y"], rows),
        sd=rng.uniform(0.1, 1, rows).round(4),
    )
    dates = pandas.Timestamp("2024-01-01") + pandas.to_timedelta(np.arange(rows), "min")
    yield "time and value", lambda path: wide.to_csv(path, index=False), ""
    yield "long, with sds and 200 experiments", lambda path: long.to_csv(path, index=False), ""
    yield (
        "likewise, with decimal commas",
        lambda path: long.to_csv(path, index=False, sep=";", decimal=","),
        "",
    )
    yield "a date in each row", lambda path: wide.assign(time=dates).to_csv(path, index=False), CLOCK


def main():
    most = 100_000 if "--quick" in sys.argv else 1_000_000
    seconds = {}
    with tempfile.TemporaryDirectory() as folder:
        spec = Path(folder, "spec.yaml")
        for rows in (10, most // 10, most):  # the first only imports what loading needs
            for name, save, keys in tables(rows):
                save(Path(folder, "data.csv"))
                spec.write_text(f"{MODEL}{keys}data: data.csv")
                start = time.process_time()
                assert len(dynspec.load(spec).symbolic.measurements) == rows
                seconds.setdefault(name, []).append(time.process_time() - start)
    print(f"| Table | {most // 10:,} rows | {most:,} rows |\n|---|---|---|")
    for name, (_, few, many) in seconds.items():
        print(f"| {name} | {few:.2f} s | {many:.1f} s |")


if __name__ == "__main__":
    main()

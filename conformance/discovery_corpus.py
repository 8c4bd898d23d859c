"""`discover` on the 24 data sets of Wu et al. (2025), with the widest library and otherwise default settings.

The best candidate must have exactly the true terms, with coefficients within 3%. The default method must also take
under 10 CPU-seconds, for the whole run with its figures and report.
"""

import argparse
import sys
import tempfile
import time
import typing
from pathlib import Path

import sympy
import yaml

import dynspec
from conformance import corpora
from conformance.discovery_methods import SYSTEMS
from dynspec.methods.discover.options import DiscoverOptions, MethodName

TOLERANCE = 0.03
MOST_SECONDS = 10
DEFAULT = DiscoverOptions().method


def trial(file, options):
    """The worst relative error of a coefficient (None for wrong terms), the lead over the next, and the time."""
    odes, truth, widest, _ = next(each for name, each in SYSTEMS.items() if file.name.startswith(name))
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / file.name).write_bytes(file.read_bytes())
        spec = {
            "model": {"odes": yaml.safe_load(odes)},
            "data": file.name,
            "tasks": [{"discover": widest | options}],
        }
        (folder / "spec.yaml").write_text(yaml.safe_dump(spec))
        started = time.process_time()
        result = dynspec.run(folder / "spec.yaml", folder / "run", workers=1).tasks[0]
        seconds = time.process_time() - started
    found = {
        (state, sympy.sympify(term)): value
        for state, terms in result["terms"].items()
        for term, value in terms.items()
    }
    error = max(abs(found[key] / truth[key] - 1) for key in truth) if found.keys() == truth.keys() else None
    first, *others = (each["score"] for each in result["candidates"])
    return error, others[0] - first if others and others[0] is not None else None, seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--method", choices=typing.get_args(MethodName), default=DEFAULT)
    parser.add_argument("--refine", action=argparse.BooleanOptionalAction, default=True)
    parser.add_argument("--sets", default="*", help="a pattern, such as '*0.200'")
    arguments = parser.parse_args()
    options = {"method": arguments.method, "refine": arguments.refine}
    files, passed = sorted((corpora() / "discovery").glob(f"{arguments.sets}.csv.gz")), 0
    for file in files[:1]:
        trial(file, options)  # imports the libraries and compiles a cold solver
    print(
        "| Data set | Worst coefficient | Lead in the criterion | CPU time (s) | |\n|---|---:|---:|---:|---|"
    )
    for file in files:
        error, lead, seconds = trial(file, options)
        is_right = error is not None and error < TOLERANCE
        is_fast = seconds < MOST_SECONDS or arguments.method != DEFAULT
        passed += is_right and is_fast
        cells = [
            file.name.removesuffix(".csv.gz"),
            "other terms" if error is None else f"{error:.2%}",
            "" if lead is None else f"{lead:.1f}",
            f"{seconds:.1f}",
            "WRONG" if not is_right else "ok" if is_fast else "SLOW",
        ]
        print(f"| {' | '.join(cells)} |", flush=True)
    print(f"\n{passed} of {len(files)} pass.")
    return int(not files or passed < len(files))


if __name__ == "__main__":
    sys.exit(main())

"""`python -m conformance [SUITE...]` runs every suite, or those named, and fails if any does."""

import subprocess
import sys

from conformance import corpora

SUITES = (
    "petab_suite",
    "sbml",
    "stochastic",
    "petab_benchmarks",
    "exports",
    "engines",
    "hierarchical",
    "abc",
    "selection",
    "calibration",
    "coverage",
    "spheroid",
    "emt",
    "fields",
    "discovery_corpus",
    "discovery_methods",
    "cell_chains",
    "manual",
    "installation",
)
# conformance.calcium_cells takes hours, and runs only when it is named.


def main() -> int:
    if not corpora().is_dir():
        print(f"Skipped: there are no corpora at {corpora()}. Set DYNSPEC_CORPORA.")
        return 0
    failed = []
    for suite in sys.argv[1:] or SUITES:
        print(f"\n# {suite}\n", flush=True)
        if subprocess.run([sys.executable, "-m", f"conformance.{suite}"], check=False).returncode:
            failed.append(suite)
    print(f"\nFailed: {', '.join(failed)}" if failed else "\nEvery suite passed.")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())

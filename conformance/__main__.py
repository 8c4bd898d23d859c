"""`python -m conformance [SUITE...]` runs every suite, or those named, and fails if any does."""

import subprocess
import sys

from conformance import has_corpora

# Each with the corpora that it needs. `exports` and `fields` skip only those of their parts that need one.
SUITES = {
    "petab_suite": ["petab-suite"],
    "sbml": ["sbml-suite"],
    "stochastic": ["sbml-suite"],
    "petab_benchmarks": ["petab-benchmarks"],
    "exports": [],
    "engines": ["petab-benchmarks"],
    "hierarchical": ["petab-benchmarks"],
    "abc": [],
    "selection": [],
    "calibration": [],
    "coverage": [],
    "spheroid": [],
    "emt": ["discovery"],
    "fields": [],
    "discovery_corpus": ["discovery"],
    "discovery_methods": ["discovery"],
    "cell_chains": [],
    "manual": [],
    "installation": [],
}
# conformance.calcium_cells takes over half an hour, and runs only when it is named.


def main() -> int:
    failed, skipped = [], []
    for suite in sys.argv[1:] or SUITES:
        print(f"\n# {suite}\n", flush=True)
        if not has_corpora(suite, *SUITES.get(suite, ())):
            skipped.append(suite)
        elif subprocess.run([sys.executable, "-m", f"conformance.{suite}"], check=False).returncode:
            failed.append(suite)
    if skipped:
        print(f"\nSkipped, for lack of corpora: {', '.join(skipped)}")
    print(f"\nFailed: {', '.join(failed)}" if failed else "\nNo suite failed.")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())

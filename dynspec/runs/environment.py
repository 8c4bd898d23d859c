"""What a run was made with."""

import platform
from contextlib import suppress
from datetime import UTC, datetime
from importlib.metadata import PackageNotFoundError, version

from dynspec.runs.records import Attempt

_AFFECTING_NUMBERS = (
    "dynspec", "numpy", "scipy", "sympy", "symengine", "numba", "llvmlite", "pypesto", "fides",
    "python-libsbml", "amici", "nutpie", "pyabc", "pysindy", "scikit-learn", "cma", "pyscat", "scanpy",
)  # fmt: skip


def this_attempt(workers: str) -> Attempt:
    versions = {"python": platform.python_version()}
    for package in _AFFECTING_NUMBERS:
        with suppress(PackageNotFoundError):
            versions[package] = version(package)
    return Attempt(
        started=datetime.now(UTC).isoformat(timespec="seconds"),
        workers=workers,
        platform=f"{platform.system()} {platform.machine()}",
        versions=versions,
    )

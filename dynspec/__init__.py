"""From one readable spec to a fitted model of biological dynamics."""

import importlib
from typing import TYPE_CHECKING, Any

from dynspec.garbage import seldom_collected

if TYPE_CHECKING:
    from dynspec.api import load, open, pypesto_optimizer, run
    from dynspec.problem import RunError, SolveError, SpecError

__all__ = ["RunError", "SolveError", "SpecError", "load", "open", "pypesto_optimizer", "run"]


def __getattr__(name: str) -> Any:
    """Names load on first use, so that `dynspec --help` does not wait for SymPy."""
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version("dynspec")
    if name not in __all__:
        raise AttributeError(f"module 'dynspec' has no attribute '{name}'")
    with seldom_collected():
        return getattr(importlib.import_module("dynspec.problem" if "Error" in name else "dynspec.api"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]

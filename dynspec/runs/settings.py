"""How a study is to be run: the options of `dynspec run`."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any, get_args

from dynspec.problem import limits
from dynspec.problem.errors import Mistakes
from dynspec.problem.problem import EngineName


@dataclass(frozen=True)
class Settings:
    out: str | os.PathLike[str] | None
    overrides: Mapping[str, Any]
    seed: int | None
    engine: str | None
    workers: int | None
    scheduler: str | None
    resume: bool = False
    overwrite: bool = False

    def __post_init__(self) -> None:
        mistakes, seed, workers = Mistakes(), self.seed, self.workers
        if seed is not None and not (isinstance(seed, int | Integral) and seed >= 0):
            mistakes.add(f"the seed cannot be {seed!r}", remedy="Give a whole number, 0 or more.")
        if self.engine not in (None, *get_args(EngineName)):
            mistakes.add(
                f"unknown engine '{self.engine}'", remedy=f"Use one of: {', '.join(get_args(EngineName))}."
            )
        if workers is not None and not (
            isinstance(workers, int | Integral) and 1 <= workers <= limits.WORKERS
        ):
            mistakes.add(
                f"there cannot be {workers!r} workers", remedy=f"Give a number from 1 to {limits.WORKERS}."
            )
        if workers is not None and self.scheduler is not None:
            mistakes.add(
                "a scheduler brings its own workers", remedy="Give --workers or --scheduler, not both."
            )
        if self.resume and self.overwrite:
            mistakes.add(
                "a run cannot be both resumed and overwritten", remedy="Give --resume or --overwrite."
            )
        mistakes.raise_if_any()

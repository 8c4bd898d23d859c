"""Run again what an archive or a run folder holds, and compare."""

import os
from dataclasses import dataclass
from pathlib import Path

from dynspec.problem.errors import bad_input
from dynspec.runs.comparison import differences
from dynspec.runs.folder import Run, unpacked
from dynspec.runs.inputs import from_copies, named_as
from dynspec.runs.packing import check_whole
from dynspec.runs.progress import Reporter
from dynspec.runs.runner import run_study
from dynspec.runs.settings import Settings
from dynspec.runs.tasks import load_to_run

TOLERANCE = 1e-6


@dataclass(frozen=True)
class Reproduction:
    run: Run  # the new one
    differences: list[str]  # beyond the tolerance; none means that the run has reproduced
    identical: bool  # every number is the same to its last digit
    environment: list[str]  # how the software differs from the original's


def reproduce(
    path: str | os.PathLike[str],
    *,
    out: str | os.PathLike[str] | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    resume: bool = False,
    tolerance: float = TOLERANCE,
    allow_code: bool = False,
    reporter: Reporter | None = None,
) -> Reproduction:
    """Check the hashes, rerun with the same seed and settings, and say what differs."""
    if not 0 <= tolerance < 1:
        raise bad_input(f"the tolerance cannot be {tolerance}", remedy="Give a relative one, such as 1e-4.")
    with unpacked(Path(path)) as then:
        check_whole(then)
        record = then.provenance
        settings = Settings(
            out, record.inputs.overrides, record.seed, record.engine, workers, scheduler, resume
        )
        if resume and (out is None or Path(out).resolve() == then.path.resolve()):
            remedy = "Give --out with the folder of the interrupted reproduction, not that of the original."
            raise bad_input("--resume needs the folder to go on in", remedy=remedy)
        with from_copies(then) as spec:
            study, tasks = load_to_run(spec, record.inputs.overrides, allow_code)
            now = run_study(named_as(then, study), tasks, settings, reporter or Reporter())
        found = differences(then, now, tolerance)
        return Reproduction(now, found, not (found or differences(then, now, 0.0)), _environment(then, now))


def _environment(then: Run, now: Run) -> list[str]:
    old, new = (
        {"platform": (a := run.provenance.attempts[-1]).platform, **a.versions} for run in (then, now)
    )
    return [
        f"{name} was {old[name]}, and is now {new[name]}"
        for name in old
        if new.get(name, old[name]) != old[name]
    ]

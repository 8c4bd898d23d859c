"""A run as a COMBINE archive."""

import os
import tempfile
from dataclasses import dataclass
from pathlib import Path

from dynspec.formats import archive
from dynspec.formats.copies import RECORD
from dynspec.problem import Problem, SpecError, limits
from dynspec.problem.errors import bad_input
from dynspec.runs.folder import Run, inside, open_run
from dynspec.runs.inputs import load_inputs, verify
from dynspec.runs.records import REPORT
from dynspec.runs.storage import replacing, writing

_EXPORTS = {"sbml": "export/model.xml", "petab": "export/petab"}


@dataclass(frozen=True)
class Packed:
    path: Path
    left_out: dict[str, str]  # each standard format that cannot express the problem, with the reason


def pack(
    path: str | os.PathLike[str], out: str | os.PathLike[str] | None = None, overwrite: bool = False
) -> Packed:
    """Write the spec, its data, the results and, where they can express it, the problem in SBML and PEtab."""
    run = open_run(path)
    target = _target(run, out, overwrite)
    check_whole(run)
    inputs = run.provenance.inputs
    names = [RECORD, *inputs.sha256, *run.provenance.outputs, *([REPORT] if run.report.exists() else [])]
    files = {name: inside(run.path, name) for name in names}
    if sum(file.stat().st_size for file in files.values()) > limits.ARCHIVE_BYTES:
        message = f"this run is larger than the {limits.ARCHIVE_BYTES >> 30} GiB that an archive may hold"
        raise bad_input(message, remedy="Share the folder itself: `dynspec reproduce` takes that too.")
    problem = load_inputs(run).problem
    with writing(target), tempfile.TemporaryDirectory() as scratch, replacing(target) as partial:
        left_out = _export(problem, Path(scratch))
        exported = {
            f.relative_to(scratch).as_posix(): f for f in sorted(Path(scratch).rglob("*")) if f.is_file()
        }
        formats = {name: archive.PETAB for name in exported if name.endswith(".yaml")}
        archive.write_archive(partial, files | exported, inputs.spec, formats)
    return Packed(target, left_out)


def check_whole(run: Run) -> None:
    if run.status != "complete":
        raise bad_input(
            f"this run is not complete: it is marked '{run.status}'", remedy="Finish it with --resume."
        )
    recorded = run.provenance.outputs
    verify(run, run.provenance.inputs.sha256 | dict.fromkeys(run.result.files, "") | recorded)


def _target(run: Run, out: str | os.PathLike[str] | None, overwrite: bool) -> Path:
    folder = run.path.resolve() if run.path.name in ("", "..") else run.path
    target = folder.with_name(f"{folder.name}.omex") if out is None else Path(out)
    if not archive.is_archive(target) or target.is_dir():
        raise bad_input(f"'{target}' cannot be the archive", remedy="Give a file name that ends in .omex.")
    if target.exists() and not overwrite:
        raise bad_input(
            f"'{target}' exists", remedy="Replace it (--overwrite), or choose another name (--out)."
        )
    return target


def _export(problem: Problem, folder: Path) -> dict[str, str]:
    from dynspec.formats.export import export

    left_out = {}
    (folder / "export").mkdir()
    for to, name in _EXPORTS.items():
        try:
            export(problem, to, folder / name)
        except SpecError as error:
            left_out[to] = "; ".join(mistake.message for mistake in error.mistakes[:3])
    return left_out if "petab" in left_out else {}  # a PEtab problem holds its model as SBML

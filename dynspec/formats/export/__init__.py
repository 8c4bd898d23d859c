"""Write a Problem in another format. What a target cannot express is refused by name."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from dynspec.formats.export.draft import Draft
from dynspec.formats.export.names import Names
from dynspec.formats.export.rewriting import without_unused_rates
from dynspec.formats.export.saving import save
from dynspec.problem import Problem
from dynspec.problem.errors import bad_input, suggest
from dynspec.problem.rewriting import names_used

_YAML = (".yaml", ".yml")
# Each target, and the endings that mark `out` as its main file rather than as a folder.
TARGETS = {"petab": _YAML, "petab1": _YAML, "sbml": (".xml", ".sbml"), "dynspec": _YAML, "latex": (".tex",)}


@dataclass(frozen=True)
class Exported:
    files: tuple[Path, ...]
    renamed: Mapping[str, str]  # the names that the target does not allow, and what they became
    notes: tuple[str, ...]

    @property
    def path(self) -> Path:
        """The file to load."""
        return self.files[0]


def export(
    problem: Problem,
    to: str,
    out: str | os.PathLike[str],
    *,
    experiment: str | None = None,
    overwrite: bool = False,
    tasks: Sequence[Any] | None = None,
    seed: int = 0,
) -> Exported:
    """`out` is the main file, or a folder. Only a spec can hold `tasks` and `seed`."""
    if to not in TARGETS:
        remedy = suggest(to, TARGETS, f"Use one of: {', '.join(TARGETS)}.")
        raise bad_input(f"unknown export format '{to}'", remedy=remedy)
    if problem.model.external:
        raise problem.model.external.refusal(f"it cannot be exported to {to}")
    problem.model.require_complete("exported")
    if problem.model.space and to not in ("dynspec", "latex"):
        raise bad_input(f"{to} cannot express a model in 'space'", remedy="Export to dynspec or latex.")
    if problem.model.dynamics != "ode" and to not in ("dynspec", "latex"):
        message = f"{to} cannot express 'dynamics: {problem.model.dynamics}', and would be read as ODEs"
        raise bad_input(message, remedy="Export to dynspec, or add --set model.dynamics=ode.")
    problem, out = problem if experiment is None else _only(problem, experiment), Path(out)
    is_file = _is_main_file(out, to)
    draft = Draft(out.stem if is_file else Names((), "", r"\w[\w.-]*").fresh(problem.name[:100]))
    _write(draft, without_unused_rates(problem), to, tasks, seed)
    paths = [(out.parent if is_file else out) / name for name in draft.files]
    paths[0] = out if is_file else paths[0]
    save(dict(zip(paths, draft.contents.values(), strict=True)), overwrite)
    draft.note_names("Renamed", (f"{old} to {new}" for old, new in draft.renamed.items()))
    return Exported(tuple(paths), draft.renamed, tuple(draft.notes))


def _is_main_file(out: Path, to: str) -> bool:
    suffix = "" if out.is_dir() else out.suffix.lower()
    if suffix not in TARGETS[to] and any(suffix in endings for endings in TARGETS.values()):
        remedy = f"End it in {TARGETS[to][0]}, or name a folder."
        raise bad_input(f"'{out.name}' is not a name for a {to} file", remedy=remedy)
    return suffix in TARGETS[to]


def _only(problem: Problem, name: str) -> Problem:
    """Without the parameters that only other experiments use, which nothing could estimate any more."""
    problem.require_experiment(name)
    data = problem.measurements.select(problem.measurements.experiment == name)
    only = replace(problem, experiments={name: problem.experiments[name]}, measurements=data)
    changed = {each for period in problem.experiments[name].periods for each in period.changes}
    others = names_used(problem) - names_used(only) - changed - {*(problem.model.outputs or ())}
    return replace(only, parameters={n: each for n, each in problem.parameters.items() if n not in others})


def _write(draft: Draft, problem: Problem, to: str, tasks: Sequence[Any] | None, seed: int) -> None:
    if to == "sbml":
        from dynspec.formats.export.single_model import write_sbml

        write_sbml(draft, problem)
    elif to == "dynspec":
        from dynspec.formats.export.spec import write_spec

        write_spec(draft, problem, tasks, seed)
    elif to == "latex":
        from dynspec.formats.export.latex import latex_text

        draft.files[f"{draft.stem}.tex"] = latex_text(problem)
    else:
        from dynspec.formats.export.petab import write_petab

        write_petab(draft, problem, 1 if to == "petab1" else 2)

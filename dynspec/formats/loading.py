"""Tell which format a file has, and hand it to that reader.

A file in another format counts as a spec that only points to it, so `--set` works on all of them.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from dynspec.formats import archive
from dynspec.formats.document import Node, read_document
from dynspec.formats.files import Files
from dynspec.formats.origin import Layers, Origin
from dynspec.formats.spec.layers import apply_overrides, with_bases
from dynspec.formats.spec.reader import read_problem
from dynspec.formats.spec.schema import FORMAT_VERSION, Spec
from dynspec.formats.spec.source import Source
from dynspec.formats.study import Study
from dynspec.formats.validation import validate
from dynspec.problem import Location, Problem, SpecError
from dynspec.problem.errors import Mistakes, bad_input

TaskCheck = Callable[[Sequence[Node], Mistakes], object]


def load_study(
    path: Path,
    overrides: Mapping[str, Any],
    check_tasks: TaskCheck | None = None,
    prepare_tasks: Callable[[Origin], object] | None = None,
) -> Study:
    """`check_tasks` adds the mistakes in the tasks, so that they are reported along with all others.

    `prepare_tasks` is called if there are none, while the files that the tasks name can still be read.
    """
    if archive.is_archive(path):
        load = partial(load_study, check_tasks=check_tasks, prepare_tasks=prepare_tasks)
        return archive.load_archive(path, overrides, load)
    files, mistakes = Files(), Mistakes()
    layers = _layers(files, mistakes, path)
    apply_overrides(layers.tree, overrides, mistakes)
    _check_version(layers.tree)
    if check_tasks and (tasks := layers.tasks):
        check_tasks(tasks, mistakes)
    spec, problem = _read(files, mistakes, layers)
    if prepare_tasks:

        def read(derived: Layers) -> Problem:
            return _read(files, Mistakes(), derived)[1]

        prepare_tasks(Origin(problem, layers, files, mistakes, partial(_layers, files, mistakes), read))
        mistakes.raise_if_any()
    return Study(problem, path, tuple(files.read), layers.tasks, spec.seed, layers.awaits_cells)


def _layers(files: Files, mistakes: Mistakes, path: Path, named_at: Location | None = None) -> Layers:
    tree, whole = _open(files, path, mistakes, named_at)
    return Layers(path.stem, with_bases(tree, files, mistakes), whole)


def _read(files: Files, mistakes: Mistakes, layers: Layers) -> tuple[Spec, Problem]:
    _check_version(layers.tree)
    spec, problem, whole = validate(Spec, layers.tree, mistakes), None, layers.whole
    if spec is not None:
        source = Source(spec, layers.tree, files, mistakes, layers.cells)
        try:
            if spec.petab is not None:
                whole = _petab(files, source.path(spec.petab, "petab"), source.at("petab"), mistakes)
                whole = replace(whole, name=layers.name)
            problem = read_problem(source, layers.name, whole)
        except SpecError as error:
            mistakes.absorb(error)
    mistakes.raise_if_any()
    assert spec is not None and problem is not None
    return spec, problem


def _open(
    files: Files, path: Path, mistakes: Mistakes, named_at: Location | None
) -> tuple[Node, Problem | None]:
    """The spec's tree and, for a file in another format, its problem."""
    empty = Node({}, Location(str(path)), folder=path.parent)
    if path.suffix.lower() in (".xml", ".sbml"):
        from dynspec.formats.sbml.reader import read_sbml

        return empty, read_sbml(files, path, named_at).problem()
    document = read_document(files, path, mistakes, named_at)
    if "model_space_files" in document.entries:
        from dynspec.formats.petab.selection import as_spec

        return as_spec(files, path, document)
    if document.entries.keys() & {"format_version", "model_files", "problems"}:
        from dynspec.formats.petab.reader import read_petab

        return empty, read_petab(files, path, document)
    if "odes" in document.entries and isinstance(document.entries["odes"].value, list):
        from dynspec.formats.yaml2sbml import read_yaml2sbml

        return empty, read_yaml2sbml(files, path, document)
    if not document.entries:
        remedy = (
            "Give a dynspec spec, a PEtab problem's YAML file, or an SBML file. 'dynspec new' writes a spec."
        )
        raise bad_input("this file holds no spec", Location(str(path), 1), remedy)
    return document, None


def _petab(files: Files, path: Path, named_at: Location, mistakes: Mistakes) -> Problem:
    from dynspec.formats.petab.reader import read_petab

    document = read_document(files, path, mistakes, named_at)
    if "model_space_files" in document.entries:
        remedy = "Name its PEtab problem here, and this file as the 'petab_select' of the task 'select'."
        raise bad_input(f"'{path.name}' is a PEtab Select problem", named_at, remedy)
    return read_petab(files, path, document)


def _check_version(tree: Node) -> None:
    version = tree.entries.get("dynspec")
    if version and str(version.value).isdecimal() and float(str(version.value)) > FORMAT_VERSION:
        message = f"this spec has format {version.value}, and this dynspec reads up to {FORMAT_VERSION}"
        raise bad_input(message, version.at, "Upgrade dynspec.")

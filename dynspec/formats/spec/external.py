"""`model.python` and `model.command`. The code is read as text, and is never imported or run here."""

import ast
import os
import re
import warnings
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import sympy

from dynspec.formats.files import stored_bytes
from dynspec.formats.formula import NAME
from dynspec.formats.spec.schema import ModelSpec
from dynspec.formats.spec.schema.external import CommandSpec, PythonSpec
from dynspec.formats.spec.source import Key, Source
from dynspec.problem import TIME, Location, Model, Problem, SpecError, limits
from dynspec.problem.errors import listing, suggest
from dynspec.problem.external import TIME_AXIS, External

MAX_SOURCE_BYTES = 1 << 20
PLACEHOLDER = re.compile(rf"\{{({NAME.pattern})\}}")
_EQUATIONS = (
    "states",
    "odes",
    "reactions",
    "inputs",
    "events",
    "sbml",
    "dynamics",
    "space",
    "noise",
    "network",
)
_SUPPLIED = {"python": ("times", "rng", "experiment"), "command": ("times", "seed")}


def kind_of(source: Source) -> str | None:
    return next((key for key in _SUPPLIED if key in source.typed("model")), None)


def axes(model: ModelSpec | None) -> list[str]:
    """Those other than time."""
    spec = model and (model.python or model.command)
    return [axis for axis in dict.fromkeys(spec.outputs.values()) if axis != TIME_AXIS] if spec else []


def declare_outputs(source: Source, kind: str) -> None:
    for other in source.typed("model").keys() & {*_EQUATIONS, *_SUPPLIED} - {kind}:
        at = source.key_at("model", other)
        source.mistakes.add(f"'{other}' cannot be combined with '{kind}'", at, "Remove one of the two.")
    spec = getattr(source.spec.model, kind)
    for index, name in enumerate(spec.outputs if spec else ()):
        node = source.tree.find("model", kind, "outputs")
        source.declare(name, "state", (node.child(index) or node.find(name)).named_at)


def with_simulator(source: Source, kind: str, model: Model) -> Model:
    spec = getattr(source.spec.model, kind)
    if spec is None:
        return model
    varying = {TIME.name, *spec.outputs}
    arguments = tuple(
        name
        for name in (*source.spec.parameters, *model.constants)
        if varying.isdisjoint(model.inputs_of([sympy.Symbol(name)]))
    )
    supplied = (*_SUPPLIED[kind], *axes(source.spec.model))
    _check_names(source, kind, spec, arguments)
    files = _Files(source, kind)
    for index, name in enumerate(spec.files):
        files.add(name, "files", index)
    external = External(spec.outputs, arguments, files.content, spec.time_limit)
    complete = _python if kind == "python" else _command
    external = complete(source, spec, external, files, (*arguments, *supplied))
    return replace(model, states=dict.fromkeys(spec.outputs, sympy.nan), external=external)


def check_use(source: Source, problem: Problem) -> None:
    """The simulator is given constants, and an observable runs along one axis."""
    model, mistakes = problem.model, source.mistakes
    assert model.external is not None
    for name, spec in source.spec.experiments.items():
        for key in {"schedule", "equilibrate"} & spec.model_fields_set:
            remedy = "Do it in the simulator, and steer it by a parameter under 'set'."
            mistakes.add(
                f"a simulator of your own has no '{key}'", source.key_at("experiments", name, key), remedy
            )
        for output in spec.set.keys() & model.states.keys():
            at = source.key_at("experiments", name, "set", output)
            mistakes.add(f"'{output}' is an output of the simulator", at, "Set a parameter instead.")
    for name, observable in problem.observables.items():
        if len(along := model.axes_of(observable.formulas)) > 1:
            message = f"observable '{name}' mixes outputs along {' and along '.join(along)}"
            mistakes.add(message, source.key_at("observables", name), "Combine them in the simulator.")


def _check_names(
    source: Source, kind: str, spec: PythonSpec | CommandSpec, arguments: tuple[str, ...]
) -> None:
    for name in set(arguments) & set(_SUPPLIED[kind]):
        message = f"'{name}' is the name of something else that the simulator is given"
        source.mistakes.add(message, source.declared_at.get(name), "Rename the parameter.")
    for output, axis in spec.outputs.items():
        if not NAME.fullmatch(axis) or axis in source.kinds or axis in _SUPPLIED[kind]:
            remedy = "Write 'time', or a name that nothing else has, such as 'depth'."
            at = source.at("model", kind, "outputs", output)
            source.mistakes.add(f"'{axis}' cannot be the name of an axis", at, remedy)


class _Files:
    """Those that the simulator finds in its working folder."""

    def __init__(self, source: Source, kind: str) -> None:
        self.source, self.kind = source, kind
        self.content: dict[str, bytes] = {}

    def add(self, name: str, *keys: Key) -> str | None:
        try:
            return self.read(name, *keys)
        except SpecError as error:
            self.source.mistakes.absorb(error)
            return None

    def read(self, name: str, *keys: Key) -> str:
        """Gives its place: the path that names it or, if that leaves the spec's folder, its bare name."""
        source, where = self.source, ("model", self.kind, *keys)
        path, route = source.path(name, *where), Path(os.path.normpath(name.replace("\\", "/")))
        source.files.bytes(path, source.at(*where), limits.SIMULATOR_FILE_BYTES)
        place = route.name if route.is_absolute() or ".." in route.parts else route.as_posix()
        content = stored_bytes(path)
        if self.content.setdefault(place, content) != content:
            source.mistakes.add(f"two files would both be '{place}'", source.at(*where), "Rename one.")
        return place


def _command(
    source: Source, spec: CommandSpec, external: External, files: _Files, given: tuple[str, ...]
) -> External:
    words, numbers = list(spec.run), [*external.arguments, "seed"]
    for index, word in enumerate(words):
        at = source.at("model", "command", "run", index)
        for name in PLACEHOLDER.findall(word):
            if name not in numbers:
                remedy = suggest(name, numbers, "Between braces, name a parameter or 'seed'.")
                source.mistakes.add(f"unknown name '{name}' in the command", at, remedy)
        if "\0" in word:
            source.mistakes.add("the command holds a null character", at, "Remove it.")
        elif Path(word).is_absolute():
            continue  # installed, not part of the study
        elif word.startswith(("./", "../")) or (index == 0 and "/" in word):
            words[index] = f"./{files.add(word, 'run', index)}"
        else:
            with suppress(SpecError):  # most words name no file
                words[index] = "./" * (index == 0) + files.read(word, "run", index)
    return replace(external, command=tuple(words))


def _python(
    source: Source, spec: PythonSpec, external: External, files: _Files, given: tuple[str, ...]
) -> External:
    module = files.add(spec.file, "file")
    if module is not None and not module.endswith(".py"):
        at = source.at("model", "python", "file")
        source.mistakes.add(f"'{spec.file}' is not a .py file", at, "Use 'command' for other programs.")
    elif module is not None and len(files.content[module]) <= MAX_SOURCE_BYTES:
        _check_function(source, spec, files.content[module], given)
    return replace(external, module=module or "", function=spec.function, batch=spec.batch)


def _check_function(source: Source, spec: PythonSpec, code: bytes, given: tuple[str, ...]) -> None:
    """What the text alone can show."""
    file = str(source.path(spec.file, "model", "python", "file"))
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(code)
    except SyntaxError as error:
        at = Location(file, error.lineno, error.offset, text=(error.text or "").rstrip())
        source.mistakes.add(f"this is not valid Python: {error.msg}", at, "Correct it.")
        return
    except (ValueError, RecursionError, MemoryError):
        source.mistakes.add("this cannot be read as Python", Location(file), "Check the file.")
        return
    functions = {node.name: node for node in tree.body if isinstance(node, ast.FunctionDef)}
    function = functions.get(spec.function)
    if function is None and not _may_bind(tree, spec.function):
        remedy = suggest(spec.function, functions, f"Give 'function' one of: {listing(functions) or 'none'}.")
        at = source.at("model", "python", "function")
        source.mistakes.add(f"'{spec.file}' has no function '{spec.function}'", at, remedy)
    elif function is not None and not function.decorator_list:
        takes = function.args
        required = takes.args[: max(len(takes.args) - len(takes.defaults), 0)]
        required += [
            each for each, value in zip(takes.kwonlyargs, takes.kw_defaults, strict=True) if not value
        ]
        lines = code.decode(errors="replace").splitlines()
        for each in (each for each in required if each.arg not in given):
            at = Location(file, each.lineno, each.col_offset + 1, len(each.arg), lines[each.lineno - 1])
            remedy = suggest(each.arg, given, f"Declare it under 'parameters', or use: {listing(given, 30)}.")
            source.mistakes.add(f"nothing gives '{each.arg}' to {spec.function}()", at, remedy)


def _may_bind(tree: ast.Module, name: str) -> bool:
    spellings = (getattr(node, key, None) for node in ast.walk(tree) for key in ("id", "name", "asname"))
    return not {name, "*"}.isdisjoint(spellings)

"""Flatten a hierarchical (`comp`) model.

libSBML would open whatever an external model definition names. So we read and screen those files
ourselves, and point it at copies in a temporary folder.
"""

import re
import tempfile
from pathlib import Path

import libsbml

from dynspec.formats.files import Files
from dynspec.formats.sbml.source import VALIDATE, Element, Source, read_source
from dynspec.problem import Location, limits
from dynspec.problem.errors import bad_input

_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+:")


def flatten(files: Files, source: Source) -> None:
    """Replace the model of `source` by its flat form, in which a submodel's ids start with `submodel__`."""
    if not _submodels(source.document.getModel()):
        return
    with tempfile.TemporaryDirectory() as scratch:
        parts = _Parts(files, source, Path(scratch))
        parts.check_size(source, source.document.getModel(), source.at(source.document), 0)
        parts.write_copies()
        options = libsbml.ConversionProperties()
        options.addOption("flatten comp", True)
        options.addOption("abortIfUnflattenable", "none")  # the packages that matter are refused already
        status = source.document.convert(options)
    source.report_errors()
    if status != libsbml.LIBSBML_OPERATION_SUCCESS:
        raise bad_input("the submodels cannot be put together", source.at(source.document), VALIDATE)


def _submodels(model: Element) -> list[Element]:
    plugin = model.getPlugin("comp")
    return [] if plugin is None else list(plugin.getListOfSubmodels())


def _externals(source: Source) -> list[Element]:
    plugin = source.document.getPlugin("comp")
    return [] if plugin is None else list(plugin.getListOfExternalModelDefinitions())


def _check_formulas(source: Source) -> None:
    """libSBML's flattening crashes on some malformed MathML that its reader lets through."""
    for element in source.document.getListOfAllElements():
        waiting = [element.getMath()] if hasattr(element, "getMath") and element.isSetMath() else []
        for node in waiting:
            if node.getType() == libsbml.AST_UNKNOWN or not node.hasCorrectNumberArguments():
                raise bad_input("this MathML is malformed", source.at(element), VALIDATE)
            waiting.extend(map(node.getChild, range(node.getNumChildren())))


class _Parts:
    """The main file and all that it refers to, each under the path of its copy."""

    def __init__(self, files: Files, main: Source, scratch: Path) -> None:
        self._main, self._count, self._elements = main, 0, 0
        copies = {main.path.resolve(): str(scratch / "0.xml")}
        self._sources = {str(scratch / "0.xml"): main}
        waiting = [main]
        for source in waiting:
            _check_formulas(source)
            for external in _externals(source):
                path = self._path(source, external)
                if path.resolve() not in copies:
                    copy = copies[path.resolve()] = str(scratch / f"{len(copies)}.xml")
                    self._sources[copy] = read_source(files, path, source.at(external))
                    waiting.append(self._sources[copy])
                external.setSource(copies[path.resolve()])
                external.unsetMd5()

    def _path(self, source: Source, external: Element) -> Path:
        named = external.getSource()
        relative = named.removeprefix("file:")
        path = source.path.parent / relative
        if _SCHEME.match(relative) or not path.resolve().is_relative_to(self._main.path.parent.resolve()):
            message = f"the external model '{named}' is outside the model's folder"
            raise bad_input(message, source.at(external), "Copy it there, and give its relative path.")
        return path

    def check_size(self, source: Source, model: Element, at: Location, depth: int) -> None:
        """`model` may be a definition of an external one."""
        self._count += 1
        if depth > limits.SUBMODEL_DEPTH or self._count > limits.SUBMODELS:
            message = (
                f"there are over {limits.SUBMODELS:,} submodels or {limits.SUBMODEL_DEPTH} levels of them"
            )
            raise bad_input(message, at, "Check for a model that contains itself.")
        if isinstance(model, libsbml.ExternalModelDefinition):
            other = self._sources[model.getSource()]
            references = [(other, model.getModelRef(), source.at(model))]
        else:
            self._elements += model.getListOfAllElements().getSize() if depth else 0
            if self._elements > limits.SUBMODEL_ELEMENTS:
                message = (
                    f"written out in full, the submodels have over {limits.SUBMODEL_ELEMENTS:,} elements"
                )
                raise bad_input(message, at, "Use fewer or smaller submodels.")
            references = [(source, each.getModelRef(), source.at(each)) for each in _submodels(model)]
        for holder, id, place in references:
            self.check_size(holder, _find_model(holder, id, place), place, depth + 1)

    def write_copies(self) -> None:
        """Blank lines shift each copy, so that a line number tells which file an element came from."""
        shift = len(self._main.lines)
        for copy, source in self._sources.items():
            rewritten = bool(_externals(source))
            text = libsbml.writeSBMLToString(source.document) if rewritten else source.text
            Path(copy).write_text(text.replace("?>", "?>" + "\n" * shift, 1), encoding="utf-8", newline="")
            self._main.merged.append((shift, Source(source.path, "" if rewritten else text, None)))
            shift += text.count("\n") + text.count("\r") + 1


def _find_model(source: Source, id: str, at: Location) -> Element:
    main, plugin = source.document.getModel(), source.document.getPlugin("comp")
    if main is not None and id in ("", main.getId()):
        return main
    found = plugin and (plugin.getModelDefinition(id) or plugin.getExternalModelDefinition(id))
    if found is None:
        raise bad_input(f"there is no model '{id}' in '{source.path.name}'", at, "Correct the modelRef.")
    return found

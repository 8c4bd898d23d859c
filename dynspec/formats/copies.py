"""Copies of a study's files that load anywhere, however the originals were named."""

import hashlib
import os
import unicodedata
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from dynspec.formats.files import Content, pieces, same_name, stored_content
from dynspec.formats.study import Study

FOLDER = "inputs"
RECORD = "run.json"  # in a run folder or its archive; the key "inputs" there holds a `Copies`


class Copies(BaseModel):
    """Paths are relative to the run folder."""

    spec: str
    overrides: dict[str, Any]
    sha256: dict[str, str]
    # Finds the copy of a file that is named by an absolute path. Digests keep the user's folders private.
    by_name: dict[str, str]

    def find(self, folder: Path, path: Path) -> str | None:
        """The copy that `path` stands for while the copied spec in `folder` is being read."""
        inside = same_name(Path(os.path.relpath(path, folder)).as_posix(), self.sha256)
        spellings = (_name_digest(each) for each in (path, Path(unicodedata.normalize("NFD", str(path)))))
        return inside if inside in self.sha256 else next(filter(None, map(self.by_name.get, spellings)), None)


def copy_inputs(study: Study, overrides: dict[str, Any]) -> tuple[Copies, dict[str, Content]]:
    """The index, and the content of each copy. Files named relative to the spec keep their places."""
    home = study.path.parent
    routes = {path: _route(path, home) for path in (study.path, *study.files)}
    climb = max(_climb(route) for route in routes.values() if route is not None)
    above = _absolute(home).parts[1:][-climb:] if climb else ()
    spec_folder = Path(FOLDER, *["_"] * (climb - len(above)), *above)
    places = {
        path: Path(os.path.normpath(spec_folder / route)).as_posix()
        if route is not None
        else f"{FOLDER}/elsewhere/{_name_digest(path)[:8]}/{path.name}"
        for path, route in routes.items()
    }
    contents = {place: stored_content(path) for path, place in places.items()}
    copies = Copies(
        spec=places[study.path],
        overrides=overrides,
        sha256={place: digest(content) for place, content in contents.items()},
        by_name={_name_digest(path): place for path, place in places.items()},
    )
    return copies, contents


def digest(content: Content) -> str:
    hashed = hashlib.sha256()
    for piece in pieces(content):
        hashed.update(piece)
    return hashed.hexdigest()


def _name_digest(path: Path) -> str:
    return digest(Path(os.path.normpath(path)).as_posix().encode(errors="replace"))


def _absolute(path: Path) -> Path:
    return Path(os.path.normpath(path.absolute()))


def _route(path: Path, home: Path) -> Path | None:
    """The way from the spec's folder, with its `..` steps; None for a file that is not named from there."""
    return next((path.relative_to(at) for at in (home, _absolute(home)) if path.is_relative_to(at)), None)


def _climb(route: Path) -> int:
    """How many folders above its start a route goes."""
    return Path(os.path.normpath(route)).parts.count("..")

"""The folder in which compiled code is kept, by its source text: every install on a machine shares it."""

import atexit
import hashlib
import logging
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

import numba
import platformdirs
from filelock import FileLock
from numba.core import caching, ccallback

_log = logging.getLogger("dynspec")


@contextmanager
def kept_on_disk(function: Callable[..., Any]) -> Iterator[None]:
    """Within this, numba's `cache=True` stores `function` in dynspec's cache."""
    usual = numba.config.CACHE_LOCATOR_CLASSES
    numba.config.CACHE_LOCATOR_CLASSES = f"{__name__}.BySource"
    ccallback.FunctionCache = _LoadingOnly  # type: ignore[attr-defined]
    try:
        with _in_turn(_solver_cache(function), function):
            yield
    finally:
        numba.config.CACHE_LOCATOR_CLASSES = usual
        ccallback.FunctionCache = caching.FunctionCache  # type: ignore[attr-defined]


class _LoadingOnly(caching.FunctionCache):
    """numba's own first imports all that it can compile, and SciPy's BLAS. Entries link to none of it."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        with self._guard_against_spurious_io_errors():
            if loaded := self._load_overload(signature, context):
                return loaded
        _announce(is_kept=Path(self.cache_path).parent == cache_folder())
        return None


class BySource(caching.InTreeCacheLocator):
    """numba's own locators go by the path of the install."""

    def get_cache_path(self) -> str:
        return str(self._folder)

    def get_source_stamp(self) -> str:
        return self._folder.name

    def __init__(self, function: Callable[..., Any], file: str) -> None:
        super().__init__(function, file)
        self._folder = _solver_cache(function)


@cache  # once in a process
def _announce(is_kept: bool) -> None:
    _log.warning("Compiling dynspec's solver for this machine. Each part is compiled once, in 2 to 30 s.")
    if not is_kept:
        _log.warning("The next run will compile it again: %s", unwritable_cache())


def cache_folder() -> Path:
    return Path(os.environ.get("DYNSPEC_CACHE") or platformdirs.user_cache_dir("dynspec"))


def unwritable_cache() -> str:
    return f"the cache folder '{cache_folder()}' cannot be written. Set DYNSPEC_CACHE to one that can."


def is_writable(folder: Path) -> bool:
    """The folder is made if it is missing."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return False
    return True


def _in_turn(folder: Path, function: Callable[..., Any]) -> ExitStack:
    """While an entry is not in the cache, one process compiles it and the others wait."""
    turn = ExitStack()
    if not any(folder.glob(f"*.{function.__name__}-*.nbc")):
        with suppress(OSError):  # not every file system has locks
            turn.enter_context(FileLock(folder.with_suffix(".lock")))
    return turn


def _solver_cache(function: Callable[..., Any]) -> Path:
    folder = cache_folder() / f"solver-{_digest(function.__module__)}"
    return folder if is_writable(folder) else _stand_in(folder)


@cache
def _stand_in(folder: Path) -> Path:
    """A copy that lasts as long as this process: numba does not read a cache that it cannot write."""
    scratch = tempfile.mkdtemp(prefix="dynspec-")
    atexit.register(shutil.rmtree, scratch, ignore_errors=True)
    (copy := Path(scratch, folder.name)).mkdir()
    with suppress(OSError):
        for path in folder.iterdir():
            (copy / path.name).write_bytes(path.read_bytes())
    return copy


@cache
def _digest(module: str) -> str:
    """numba notices edits to an entry's own file only, so this covers all that it could call or read."""
    reached, waiting = {}, [module]
    while waiting:
        if (name := waiting.pop()) not in reached:
            source, imported = _compiled_source(name)
            reached[name] = source and source + "".join(map(_constants, imported))
            waiting += [*imported, *(each.rpartition(".")[0] for each in imported)]
    # Installs that share a folder must not overwrite each other's entries.
    sources = [numba.__version__, module, *(reached[name] for name in sorted(reached))]
    return hashlib.sha256("".join(sources).encode()).hexdigest()[:16]


def _constants(name: str) -> str:
    """The number of that full name, or those in the module of that name. Compiled code has their values in it."""
    parent, _, last = name.rpartition(".")
    value = getattr(sys.modules.get(parent), last, None)
    held = vars(value) if isinstance(value, ModuleType) else {last: value}
    return "".join(f"{key}={each!r};" for key, each in held.items() if isinstance(each, int | float))


@cache
def _compiled_source(module: str) -> tuple[str, list[str]]:
    """A module's text and the full names that it imports from dynspec; nothing, unless it has compiled code."""
    path = Path(__file__).parents[2].joinpath(*module.split(".")).with_suffix(".py")
    source = path.read_text("utf-8") if path.is_file() else ""
    if not re.search(r"^\s*@(compiled|Entry|intrinsic)|\(Struct\):", source, re.MULTILINE):
        return "", []
    imports = re.findall(r"^from (dynspec[\w.]*) import (\([^)]*|.*)", source, re.MULTILINE)
    return source, [f"{parent}.{name}" for parent, names in imports for name in re.findall(r"\w+", names)]

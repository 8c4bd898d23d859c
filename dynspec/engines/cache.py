"""The folder in which compiled code is kept, by its source text: every install on a machine shares it."""

import hashlib
import logging
import os
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
import platformdirs
from filelock import FileLock
from numba.core import caching, ccallback, event

_log = logging.getLogger("dynspec")


@contextmanager
def kept_on_disk(function: Callable[..., Any]) -> Iterator[None]:
    """Within this, numba's `cache=True` stores `function` in dynspec's cache."""
    usual = numba.config.CACHE_LOCATOR_CLASSES
    numba.config.CACHE_LOCATOR_CLASSES = f"{__name__}.BySource,InTreeCacheLocator,UserWideCacheLocator"
    ccallback.FunctionCache = _LoadingOnly
    try:
        with (
            _in_turn(_solver_cache(function), function),
            event.install_listener("numba:compile", _Announcer()),
        ):
            yield
    finally:
        numba.config.CACHE_LOCATOR_CLASSES = usual
        ccallback.FunctionCache = caching.FunctionCache


class _LoadingOnly(caching.FunctionCache):
    """numba's own first imports all that it can compile, and SciPy's BLAS. Entries link to none of it."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


class BySource(caching.InTreeCacheLocator):
    """numba's own locators go by the path of the install."""

    def get_cache_path(self) -> str:
        return str(self._folder)

    def get_source_stamp(self) -> str:
        return self._folder.name

    def __init__(self, function: Callable[..., Any], file: str) -> None:
        super().__init__(function, file)
        self._folder = _solver_cache(function)


class _Announcer(event.Listener):
    announced = False

    def on_start(self, _: Any) -> None:
        if not _Announcer.announced:
            _Announcer.announced = True
            _log.warning(
                "Compiling dynspec's solver for this machine. Each part is compiled once, in 2 to 30 s."
            )

    def on_end(self, _: Any) -> None:
        pass


def cache_folder() -> Path:
    return Path(os.environ.get("DYNSPEC_CACHE") or platformdirs.user_cache_dir("dynspec"))


def _in_turn(folder: Path, function: Callable[..., Any]) -> ExitStack:
    """While an entry is not in the cache, one process compiles it and the others wait."""
    turn = ExitStack()
    if not any(folder.glob(f"*.{function.__name__}-*.nbc")):
        with suppress(OSError):  # nobody can fill a read-only cache
            turn.enter_context(FileLock(folder.with_suffix(".lock")))
    return turn


def _solver_cache(function: Callable[..., Any]) -> Path:
    """numba notices edits to an entry's own file only, so the folder is named after all that it could call."""
    reached, waiting = {}, [function.__module__]
    while waiting:
        if (module := waiting.pop()) not in reached:
            reached[module], imported = _compiled_source(module)
            waiting += imported
    # Installs that share a folder must not overwrite each other's entries.
    sources = [numba.__version__, function.__module__, *(reached[module] for module in sorted(reached))]
    digest = hashlib.sha256("".join(sources).encode())
    return cache_folder() / f"solver-{digest.hexdigest()[:16]}"


@cache
def _compiled_source(module: str) -> tuple[str, list[str]]:
    """A module's text and what it imports from dynspec; nothing, unless it has compiled code in it."""
    path = Path(__file__).parents[2].joinpath(*module.split(".")).with_suffix(".py")
    source = path.read_text("utf-8") if path.is_file() else ""
    if not re.search(r"^\s*@(compiled|Entry|intrinsic)|\(Struct\):", source, re.MULTILINE):
        return "", []
    imports = re.findall(r"^from (dynspec[\w.]*) import (\([^)]*|.*)", source, re.MULTILINE)
    modules = [f"{parent}.{name}" for parent, names in imports for name in re.findall(r"\w+", names)]
    return source, [*(parent for parent, _ in imports), *modules]

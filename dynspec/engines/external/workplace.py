"""The private folder in which a simulator works: copies of its files, so what runs is what the run has hashed."""

import hashlib
import os
import shutil
import sys
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import numba

from dynspec.engines.cache import cache_folder

_WRITTEN = 1e9  # the files' time stamp: numba takes any other for an edit


class Workplace:
    """What numba's `cache=True` leaves in it is kept for the next one with the same files."""

    def __init__(self, files: Mapping[str, bytes]) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="dynspec-")).resolve()
        self.work = self.folder / "work"
        self.work.mkdir()
        digest = hashlib.sha256(f"{sys.version} {numba.__version__}".encode())
        for name, content in files.items():
            digest.update(f"{name} {len(content)} ".encode(errors="replace") + content)
            path = self.work / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
            path.chmod(0o700)
            os.utime(path, (_WRITTEN, _WRITTEN))
        self._kept = cache_folder() / f"simulator-{digest.hexdigest()[:16]}"
        with suppress(OSError):
            shutil.copytree(self._kept, self.work, dirs_exist_ok=True)

    def keep_compiled(self) -> None:
        compiled = [path.relative_to(self.work) for path in self.work.rglob("__pycache__/*.nb[ic]")]
        if not compiled or self._kept.exists():
            return
        # The cache may be read-only, or another process may come first.
        with suppress(OSError), tempfile.TemporaryDirectory(dir=self._kept.parent) as scratch:
            for path in compiled:
                (copy := Path(scratch, "all", path)).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(self.work / path, copy)
            Path(scratch, "all").rename(self._kept)

    def remove(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

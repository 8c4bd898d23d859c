"""The cache of compiled code, on copies of the package that hold one tiny entry."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import dynspec

ENTRY = """
from dynspec.engines.factor import FACTOR
from dynspec.engines.native import Entry, Struct

class Number(Struct):
    value: int

@Entry
def scale(number: Number) -> int:
    return FACTOR * number.value
"""


def install(folder, factor):
    engines = folder / "dynspec" / "engines"
    engines.mkdir(parents=True)
    for name in ("native.py", "cache.py"):
        shutil.copy(Path(dynspec.__file__).parent / "engines" / name, engines)
    (engines.parent / "__init__.py").touch()
    (engines / "factor.py").write_text(f"FACTOR = {factor}")
    (engines / "tiny.py").write_text(ENTRY)
    return folder


def scale_seven(folder, cache):
    code = "from dynspec.engines.tiny import *; print(scale(Number(value=7)))"
    environment = os.environ | {"DYNSPEC_CACHE": str(cache), "PYTHONPATH": str(folder)}
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=folder, env=environment, capture_output=True, text=True, check=True
    )
    return int(done.stdout), done.stderr


def test_copies_share_an_entry_unless_a_constant_in_it_differs(tmp_path):
    for name, factor, compiles in (("first", 2, True), ("copy", 2, False), ("upgrade", 3, True)):
        result, said = scale_seven(install(tmp_path / name, factor), tmp_path / "cache")
        assert (result, "Compiling" in said) == (7 * factor, compiles), name


def test_an_unwritable_cache_gives_a_result_and_a_remedy(tmp_path):
    (tmp_path / "a file").touch()
    result, said = scale_seven(install(tmp_path / "package", 2), tmp_path / "a file" / "cache")
    assert result == 14
    assert "cannot be written. Set DYNSPEC_CACHE" in said
    assert not list(tmp_path.rglob("*.nbc"))

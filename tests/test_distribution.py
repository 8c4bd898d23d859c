"""What is shipped, and what it says that it needs. conformance/installation.py installs it."""

import ast
import email
import sys
import tarfile
import tomllib
import zipfile
from importlib.metadata import packages_distributions
from pathlib import Path

from hatchling.build import build_sdist, build_wheel
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parent.parent
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
LOADED_BY_OTHERS = {"igraph"}  # by scanpy, for Leiden's clustering


def files_in(folder):
    found = (
        path for path in (ROOT / folder).rglob("*") if path.is_file() and "__pycache__" not in path.parts
    )
    return {path.relative_to(ROOT).as_posix() for path in found}


def test_a_wheel_built_from_the_sdist_is_whole(tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    with tarfile.open(tmp_path / build_sdist(str(tmp_path))) as sdist:
        sdist.extractall(tmp_path / "source", filter="data")
    monkeypatch.chdir(next((tmp_path / "source").iterdir()))
    with zipfile.ZipFile(tmp_path / build_wheel(str(tmp_path))) as wheel:
        about = f"dynspec-{PROJECT['version']}.dist-info/"
        shipped = {name for name in wheel.namelist() if not name.startswith(about)}
        metadata = email.message_from_bytes(wheel.read(about + "METADATA"))
        assert b"dynspec = dynspec.cli:main" in wheel.read(about + "entry_points.txt")
        assert b"MIT" in wheel.read(about + "licenses/LICENSE")
    assert shipped == files_in("dynspec") | {
        f"dynspec/{name}" for name in files_in("specs") | files_in("schemas")
    }
    assert {"dynspec/py.typed", "dynspec/runs/report/page.html", "dynspec/specs/influenza.csv"} <= shipped
    assert {"amici", "cluster", "singlecell", "all"} <= set(metadata.get_all("Provides-Extra"))


def imported_modules():
    for path in (ROOT / "dynspec").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield node.module


def test_every_import_is_declared_and_every_dependency_is_used():
    extras = [group for name, group in PROJECT["optional-dependencies"].items() if name not in ("all", "dev")]
    declared = {
        canonicalize_name(Requirement(each).name)
        for group in (PROJECT["dependencies"], *extras)
        for each in group
    }
    modules = {name.partition(".")[0] for name in imported_modules()} - sys.stdlib_module_names - {"dynspec"}
    providers = packages_distributions()
    assert {
        canonicalize_name(providers.get(name, [name])[0]) for name in modules
    } == declared - LOADED_BY_OTHERS

"""Compile a translation with AMICI, once for each content."""

import hashlib
import importlib.util
import logging
import os
import shutil
import subprocess
import sys
import sysconfig
import time
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from filelock import FileLock

from dynspec.engines.amici.translation import OTHER_ENGINE, Translation
from dynspec.engines.cache import cache_folder, is_writable, unwritable_cache
from dynspec.extras import install_command
from dynspec.formats.export.sbml import sbml_text
from dynspec.problem.errors import RunError, bad_input

_log = logging.getLogger("dynspec")


def is_installed() -> bool:
    return importlib.util.find_spec("amici") is not None


def require_amici() -> None:
    if not is_installed():
        raise bad_input(f"the AMICI engine is not installed. Run: {install_command('amici')}")


def model_module(translation: Translation, title: str) -> Any:
    sbml = sbml_text(translation.model, translation.parameters)
    content = (sbml, translation.observed, version("amici"), sysconfig.get_config_var("EXT_SUFFIX"))
    folder = (
        cache_folder().absolute()
        / "amici"
        / f"model_{hashlib.sha256(repr(content).encode()).hexdigest()[:20]}"
    )
    finished = folder / "finished"
    if not finished.exists():
        if not is_writable(folder.parent):
            raise RunError(f"AMICI has nowhere to build the model: {unwritable_cache()}")
        _log.warning("Building '%s' with AMICI. This happens once per model, and takes 15 s or more.", title)
        with FileLock(folder.with_suffix(".lock")):
            if not finished.exists():  # unless another process has just built it
                start = time.monotonic()
                shutil.rmtree(folder, ignore_errors=True)
                _generate(translation, sbml, folder)
                _log.info("AMICI has written the C++ after %.0f s; compiling it.", time.monotonic() - start)
                _compile(folder)
                finished.touch()
                _log.info("AMICI has built '%s' in %.0f s.", title, time.monotonic() - start)
    return _load(folder)


@cache
def _load(folder: Path) -> Any:
    import amici

    return amici.import_model_module(folder.name, folder)


def _linear_cost(observable: str) -> str:
    """Observable × measurement: AMICI's adjoint of it carries any cotangent back."""
    return f"{observable} * m{observable}"


def _generate(translation: Translation, sbml: str, folder: Path) -> None:
    from amici.importers.sbml import SbmlImporter
    from amici.importers.utils import MeasurementChannel, SBMLException

    channels = [
        MeasurementChannel(f"o{index}", formula=formula, noise_distribution=_linear_cost)
        for index, formula in enumerate(translation.observables)
    ]
    try:
        SbmlImporter(sbml, from_file=False).sbml2amici(
            folder.name,
            folder,
            fixed_parameters=translation.fixed_ids,
            observation_model=channels,
            compute_conservation_laws=False,
            simplify=None,
            compile=False,
        )
    except (SBMLException, NotImplementedError) as error:
        raise bad_input(f"AMICI does not support this model: {error}", remedy=OTHER_ENGINE) from error


def _compile(folder: Path) -> None:
    # SWIG, CMake and Ninja lie beside Python, which is on the PATH only in an activated environment.
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", os.defpath)])
    environment = {"AMICI_PARALLEL_COMPILE": str(min(os.cpu_count() or 1, 8)), **os.environ, "PATH": path}
    command = [
        sys.executable,
        "setup.py",
        "build_ext",
        f"--build-lib={folder}",
        f"--build-temp={folder}/build",
    ]
    with (folder / "build.log").open("wb") as log:
        status = subprocess.call(command, cwd=folder, env=environment, stdout=log, stderr=subprocess.STDOUT)
    if status:
        raise RunError(f"AMICI could not compile the model. It needs a C++ compiler; see {log.name}")
    shutil.rmtree(folder / "build", ignore_errors=True)

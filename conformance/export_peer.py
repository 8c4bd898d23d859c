"""Exported PEtab in pyPESTO on AMICI, by the stock route. Builds are cached by content."""

import hashlib
import logging
import os
import sysconfig
import warnings
from importlib.metadata import version
from pathlib import Path
from unittest import mock

from conformance.export_checks import check_close, check_valid_petab
from dynspec.engines.cache import cache_folder

# Between them they need every rewrite that changes the model.
PROBLEMS = {path.stem: path for path in sorted((Path(__file__).parent / "export_problems").glob("*.yaml"))}


def _pypesto_nllh(exported, to):
    import petab.v1
    import petab.v2
    import pypesto.petab

    if to == "petab1":
        tables = petab.v1.Problem.from_yaml(str(exported.path))
        if petab.v1.measurement_table_has_timepoint_specific_mappings(tables.measurement_df):
            petab.v1.flatten_timepoint_specific_output_overrides(tables)
        nominal = dict(zip(tables.x_ids, tables.x_nominal_scaled, strict=True))
    else:
        tables = petab.v2.Problem.from_yaml(str(exported.path))
        nominal = tables.get_x_nominal_dict()
    content = b"".join(path.read_bytes() for path in exported.files) + version("amici").encode()
    name = f"export_{hashlib.sha256(content).hexdigest()[:16]}"
    folder = str(cache_folder() / "peer-exports" / name)
    importer = pypesto.petab.PetabImporter(tables, folder, model_name=name)
    objective = importer.create_objective_creator().create_objective(verbose=False)
    objective.amici_solver.set_relative_tolerance(1e-10)
    return objective([nominal[each] for each in objective.x_names])


def check_same_in_pypesto(problem, to, folder):
    exported = problem.export(to, folder)
    check_valid_petab(exported.path, 1 if to == "petab1" else 2)
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", "")])
    logging.disable(logging.WARNING)
    try:
        with (
            warnings.catch_warnings(action="ignore"),
            mock.patch.dict(os.environ, PATH=path, AMICI_CXXFLAGS="-O0"),
        ):
            found = _pypesto_nllh(exported, to)
    finally:
        logging.disable(logging.NOTSET)
    check_close("in pyPESTO, nllh", found, problem.evaluate()["nllh"], 1e-6, 1e-5)

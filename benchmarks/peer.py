"""pyPESTO on AMICI for the PEtab benchmark problems, by the stock route.

`python -m benchmarks.peer [PROBLEM...]` makes the builds that the benchmarks need, ahead of time.
"""

import json
import logging
import os
import shutil
import subprocess
import sys
import sysconfig
import warnings
from functools import cache
from importlib.metadata import version

import conformance
from dynspec.engines.cache import cache_folder

_SLOWEST_BUILDS = ("Chen_MSB2009", "Lang_PLOSComputBiol2024", "Smith_BMCSystBiol2013")


@cache
def references():
    """Without the corpus, it ends the benchmark, and `make benchmarks` goes on to the next."""
    if not conformance.has_corpora("the published problems", "petab-benchmarks"):
        sys.exit(0)
    return json.loads((conformance.corpora() / "petab-benchmarks" / "reference.json").read_text())


def problem_file(name):
    return conformance.corpora() / "petab-benchmarks" / name / references()[name]["file"]


def nearby_values(name):
    """The reference's point near the nominal one, where the gradient is not almost 0; else nothing."""
    return next((point["values"] for point in references()[name].get("points", ())), {})


def problem_names(wanted=()):
    """The problems whose names start with any of `wanted`, or all of them; small ones first."""

    def size(name):
        return name in _SLOWEST_BUILDS, next(problem_file(name).parent.glob("*.xml")).stat().st_size

    return sorted((name for name in references() if not wanted or name.startswith(tuple(wanted))), key=size)


def cpu_seconds():
    """Of this process and of the compilers that it has waited for."""
    return sum(os.times()[:4])


def _folder(name):
    return cache_folder() / f"peer-amici-{version('amici')}" / name


def model_folder(name):
    return _folder(name) / "model"


class Peer:
    """One problem's objective, without priors, in the estimated parameters."""

    def __init__(self, name):
        import petab.v1 as petab
        import pypesto.petab

        logging.disable(logging.CRITICAL)
        warnings.filterwarnings("ignore", module="amici|petab")
        with warnings.catch_warnings(action="ignore"):
            self.petab = tables = petab.Problem.from_yaml(problem_file(name))
            if petab.measurement_table_has_timepoint_specific_mappings(
                tables.measurement_df, allow_scalar_numeric_noise_parameters=True
            ):
                petab.flatten_timepoint_specific_output_overrides(tables)
            importer = pypesto.petab.PetabImporter(tables, str(model_folder(name)), model_name=name)
            # A guess from the last call would make a repeated call at one point unduly quick.
            objective = importer.create_objective_creator().create_objective(
                verbose=False, guess_steadystate=False
            )
        self.problem = pypesto.Problem(
            objective,
            tables.lb_scaled,
            tables.ub_scaled,
            x_fixed_indices=tables.x_fixed_indices,
            x_fixed_vals=tables.x_nominal_fixed_scaled,
            x_names=tables.x_ids,
            copy_objective=False,
        )
        self.objective, self.names = self.problem.objective, tables.x_free_ids

    def point(self, values):
        """The nominal point on the parameter scale, except for `values`, which are in natural units."""
        nominal = dict(zip(self.names, self.petab.x_nominal_free, strict=True))
        scaled = self.petab.scale_parameters(nominal | values)
        return [scaled[name] for name in self.names]

    def value_and_gradient(self, x):
        return self.objective(x, sensi_orders=(0, 1))


def first_gradient_seconds(name):
    """CPU time from file to first gradient, imports aside. Builds the model unless that is on record."""
    record = _folder(name) / "seconds.json"
    if not record.exists():
        shutil.rmtree(_folder(name), ignore_errors=True)
        path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", "")])
        command = [sys.executable, "-m", "benchmarks.peer", "--record", name]
        subprocess.run(command, env=os.environ | {"PATH": path, "AMICI_PARALLEL_COMPILE": "1"}, check=True)
    return json.loads(record.read_text())


def _record(name):
    import amici.importers.petab.v1  # noqa: F401
    import pypesto.petab  # noqa: F401

    start = cpu_seconds()
    peer = Peer(name)
    peer.value_and_gradient(peer.point({}))
    (_folder(name) / "seconds.json").write_text(json.dumps(cpu_seconds() - start))


def main(arguments):
    if arguments[:1] == ["--record"]:
        return _record(arguments[1])
    for name in problem_names(arguments):
        try:
            print(f"{name}: {first_gradient_seconds(name):.1f} s", flush=True)
        except subprocess.CalledProcessError:
            print(f"{name}: the build failed", flush=True)
    return None


if __name__ == "__main__":
    main(sys.argv[1:])

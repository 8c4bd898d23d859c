"""Judge an export by other people's tools, and by reading it back. Each check raises `Mismatch`."""

import logging
import warnings

import numpy as np

import dynspec

TIGHT = {"solver.rtol": 1e-12}  # so that a difference is the export's, and not the solver's


class Mismatch(AssertionError):
    pass


def check_close(what, found, expected, rtol, atol=0.0):
    if not np.allclose(found, expected, rtol, atol, equal_nan=True):
        with np.errstate(invalid="ignore"):
            worst = np.nanmax(np.abs(np.subtract(found, expected)))
        raise Mismatch(f"{what} differs by {worst:.3g}")


def check_valid_sbml(path):
    import libsbml

    document = libsbml.readSBMLFromFile(str(path))
    document.setConsistencyChecks(libsbml.LIBSBML_CAT_UNITS_CONSISTENCY, False)  # only warnings, and slow
    document.checkConsistency()
    for index in range(document.getNumErrors()):
        if (error := document.getError(index)).getSeverity() >= libsbml.LIBSBML_SEV_ERROR:
            raise Mismatch(f"libSBML: {' '.join(error.getMessage().split())}")


def check_valid_petab(path, version):
    import petab.v1
    import petab.v2

    errors, logger = [], logging.getLogger("petab")
    handler = logging.Handler(logging.ERROR)
    handler.emit = lambda record: errors.append(record.getMessage())
    logger.addHandler(handler)
    try:
        with warnings.catch_warnings(action="ignore"):
            if version == 1:
                petab.v1.yaml.validate(str(path))
                failed = petab.v1.lint_problem(petab.v1.Problem.from_yaml(str(path)))
            else:
                issues = petab.v2.Problem.from_yaml(str(path)).validate()
                failed, errors = issues.has_errors(), [str(issue) for issue in issues]
    finally:
        logger.removeHandler(handler)
    if failed:
        raise Mismatch(f"petab: {'; '.join(errors)}")


def check_same_likelihood(problem, exported, expected=None):
    """At the nominal values. `expected` is `problem.evaluate()`, for callers that have it already."""
    back, expected = dynspec.load(exported.path, TIGHT), expected or problem.evaluate()
    estimated = {exported.renamed.get(name, name) for name in problem.symbolic.estimated}
    if estimated != back.symbolic.estimated.keys():
        raise Mismatch(f"estimated in only one: {sorted(estimated ^ back.symbolic.estimated.keys())}")
    found = back.evaluate()
    check_close("nllh", found["nllh"], expected["nllh"], 1e-6, 1e-5)
    if not any("densities on another scale" in note for note in exported.notes):
        check_close("log_prior", found["log_prior"], expected["log_prior"], 1e-9, 1e-9)


def shown_names(problem):
    model = problem.symbolic.model
    return list(dict.fromkeys([*model.states, *(model.outputs or ())]))


def _check_trajectories(what, found, expected, tolerance):
    """Relative to each variable's largest value."""
    sizes = np.abs(np.where(np.isfinite(expected), expected, 0)).max(axis=0)
    check_close(what, found, expected, tolerance, tolerance * sizes + 1e-9 * sizes.max(initial=0) + 1e-12)


def _since_start(problem, times, names, experiment):
    """An SBML file counts its times from the experiment's start."""
    start = problem.symbolic.experiments[experiment].start if experiment else 0
    return problem.simulate(np.add(times, start), names, experiment=experiment).to_numpy(float)[:, 1:]


def check_same_trajectories(problem, exported, times, names, experiment=None, tolerance=1e-4):
    expected = _since_start(problem, times, names, experiment)
    found = dynspec.load(exported.path, TIGHT).simulate(times, [exported.renamed.get(n, n) for n in names])
    _check_trajectories("read back, a trajectory", found.to_numpy(float)[:, 1:], expected, tolerance)


def roadrunner_trajectories(path, times, ids):
    import roadrunner

    roadrunner.Logger.setLevel(roadrunner.Logger.LOG_FATAL)
    with warnings.catch_warnings(action="ignore"):
        runner = roadrunner.RoadRunner(str(path))
    runner.integrator.relative_tolerance, runner.integrator.absolute_tolerance = 1e-12, 1e-12
    runner.integrator.maximum_num_steps = 1_000_000
    species = {*runner.model.getFloatingSpeciesIds(), *runner.model.getBoundarySpeciesIds()}
    selections = [
        f"[{id}]" if id in species and not runner.getHasOnlySubstanceUnits(id) else id for id in ids
    ]
    return np.array(runner.simulate(times=list(map(float, times)), selections=selections))


def check_same_in_roadrunner(problem, exported, times, names, experiment=None, tolerance=1e-4):
    expected = _since_start(problem, times, names, experiment)
    try:
        found = roadrunner_trajectories(exported.path, times, [exported.renamed.get(n, n) for n in names])
    except RuntimeError as error:
        raise Mismatch(f"libRoadRunner fails: {str(error)[:200]}") from None
    _check_trajectories("in libRoadRunner, a trajectory", found, expected, tolerance)

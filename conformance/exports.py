"""Exports against libSBML, petab, libRoadRunner, pyPESTO and our own readers.

`python -m conformance.exports [PART [NAME ...]]` runs one part, or those of its cases that start like this.
"""

import math
import sys
import tempfile
from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

import dynspec
from conformance import export_checks as checks
from conformance import has_corpora, petab_benchmarks, petab_suite, sbml
from conformance.export_peer import PROBLEMS, check_same_in_pypesto

_VERSIONS = {"petab": 2, "petab1": 1}
_CANNOT_EXPRESS = {
    "petab1": [f"the {name} prior" for name in ("cauchy", "chisquare", "exponential", "gamma", "rayleigh")],
    "dynspec": ["outside its bounds"],
}
_EVERY_NTH_SBML_CASE = 4
# Uneven, so that no output falls on the instant of an event.
_SHARES = np.concatenate([[0.0], np.linspace(0.0713, 0.9871, 12)])


class Refused(Exception):
    """As it should be: the target has no way to say this."""


class BeyondPeer(Exception):
    """libRoadRunner does not solve the original file either."""


def _export(problem, to, folder, expected=(), **options):
    try:
        return problem.export(to, folder / to, **options)
    except dynspec.SpecError as error:
        if all(any(cause in each.message for cause in expected) for each in error.mistakes):
            raise Refused(error.mistakes[0].message) from None
        raise


def _whole_problem(problem, expected, to, folder):
    exported = _export(problem, to, folder, _CANNOT_EXPRESS.get(to, ()))
    if to in _VERSIONS:
        checks.check_valid_sbml(exported.files[-1])
        checks.check_valid_petab(exported.path, _VERSIONS[to])
    checks.check_same_likelihood(problem, exported, expected)


def _one_experiment(problem, folder):
    """The last one that plain SBML can hold, if there is any."""
    symbolic = problem.symbolic
    name = max(reversed(symbolic.experiments), key=lambda n: symbolic.experiments[n].periods[0].start == 0)
    exported = _export(problem, "sbml", folder, ("pre-equilibration",), experiment=name)
    checks.check_valid_sbml(exported.path)
    measured = symbolic.measurements.time[symbolic.measurements.experiment == name]
    elapsed = measured[measured < math.inf] - symbolic.experiments[name].start
    times = _SHARES * (elapsed.max(initial=0) or 10)
    for check in (checks.check_same_trajectories, checks.check_same_in_roadrunner):
        check(problem, exported, times, checks.shown_names(problem), name)


def _problem_checks(path):
    problem = dynspec.load(path, checks.TIGHT)
    whole = partial(_whole_problem, problem, problem.evaluate())
    return {to: partial(whole, to) for to in (*_VERSIONS, "dynspec")} | {
        "sbml": partial(_one_experiment, problem)
    }


def _model_checks(case):
    problem = dynspec.load(case.model, checks.TIGHT)
    lines = (case.model.parent / f"{case.name}-settings.txt").read_text(encoding="utf-8").splitlines()
    times = _SHARES * next(float(line.split(":")[1]) for line in lines if line.startswith("duration"))
    names = checks.shown_names(problem) or [*problem.symbolic.model.constants, *problem.symbolic.parameters]

    def as_spec(folder):
        exported = _export(problem, "dynspec", folder)
        checks.check_same_trajectories(problem, exported, times, names)

    def as_sbml(folder):
        exported = _export(problem, "sbml", folder)
        checks.check_valid_sbml(exported.path)
        forms = [
            name for name in problem.symbolic.model.aliases if name.startswith(("amount(", "concentration("))
        ]
        checks.check_same_trajectories(problem, exported, times, [*names, *forms])

    def in_roadrunner(folder):
        exported = _export(problem, "sbml", folder)
        try:
            checks.check_same_in_roadrunner(problem, exported, times, names)
        except checks.Mismatch as mismatch:
            try:
                original = replace(exported, files=(case.model,))
                checks.check_same_in_roadrunner(problem, original, times, problem.symbolic.model.outputs)
            except checks.Mismatch:
                raise BeyondPeer from None
            raise mismatch

    return {"dynspec": as_spec, "sbml": as_sbml, "sbml, in libRoadRunner": in_roadrunner}


def _peer_checks(path):
    problem = dynspec.load(path, checks.TIGHT)
    return {f"{to}, in pyPESTO": partial(check_same_in_pypesto, problem, to) for to in _VERSIONS}


def _petab_cases():
    return {f"v{v}-{each.name}": each / f"_{each.name}.yaml" for v in (1, 2) for each in petab_suite.cases(v)}


def _benchmark_cases():
    return {each.name: each.path for each in petab_benchmarks.problems()}


def _sbml_cases():
    # Where events tie at random, no two runs need agree.
    models = [c for c in sbml.cases() if c.tags.isdisjoint([*sbml.REFUSED, "RandomEventExecution"])]
    return {case.name: case for case in models[::_EVERY_NTH_SBML_CASE]}


# For each part: what gives its cases by name, and the checks of a case. All but `peer` are named after a corpus.
_PARTS = {
    "petab-suite": (_petab_cases, _problem_checks),
    "petab-benchmarks": (_benchmark_cases, _problem_checks),
    "sbml-suite": (_sbml_cases, _model_checks),
    "peer": (PROBLEMS.copy, _peer_checks),
}


def _outcome(label, check):
    with tempfile.TemporaryDirectory() as folder:
        try:
            check(Path(folder))
        except Refused:
            return "refused"
        except BeyondPeer:
            print(f"{label}: libRoadRunner does not solve the original file either", flush=True)
            return "beyond peer"
        except (checks.Mismatch, dynspec.SpecError, dynspec.RunError) as error:
            print(f"FAIL {label}: {str(error)[:500]}", flush=True)
            return "failed"
    return "passed"


def main(arguments=()):
    counts = {}
    for part in arguments[:1] or _PARTS:
        cases, checks_of = _PARTS[part]
        for name, case in cases().items() if part == "peer" or has_corpora(part, part) else ():
            for target, check in (
                checks_of(case).items() if name.startswith(tuple(arguments[1:]) or "") else ()
            ):
                counts.setdefault((part, target), Counter())[_outcome(f"{name} to {target}", check)] += 1
    print("| Exported | To | Passed | Refused by name | Peer fails on the original | Failed |")
    print("|---|---|---|---|---|---|")
    for (part, target), count in counts.items():
        cells = (str(count[outcome]) for outcome in ("passed", "refused", "beyond peer", "failed"))
        print(f"| {part} | {target} | {' | '.join(cells)} |")
    return int(not counts or any(count["failed"] for count in counts.values()))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

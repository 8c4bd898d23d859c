"""Run one task without a run folder, which spares the tests its files and figures."""

import pkgutil

import numpy as np

import dynspec
from dynspec.methods import METHODS
from dynspec.methods.base import Context, Executor


class InProcess(Executor):
    def __init__(self, seed):
        self.seed = seed

    def map(self, stage, work, shared, units):
        return [work(shared, unit, np.random.default_rng([self.seed, unit])) for unit in units]


def do(kind, path, overrides=None, seed=0, **options):
    method, problem = METHODS[kind], dynspec.load(path, overrides).symbolic
    checked = method.options(**options)
    assert not list(method.flaws(checked, problem))
    outcome = pkgutil.resolve_name(method.run)(checked, Context(problem, InProcess(seed), {}))
    method.result(**outcome.fields)
    return outcome

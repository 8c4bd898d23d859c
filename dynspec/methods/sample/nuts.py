"""One chain of the No-U-Turn Sampler (Hoffman and Gelman, JMLR 15:1593, 2014), as nutpie implements it.

nutpie cannot be handed a mass matrix. A `Whitening` does that job, and nutpie's warm-up refines it.
"""

import dataclasses
import inspect
from functools import cache
from types import SimpleNamespace
from typing import Any

import numpy as np

from dynspec.engines.native import Floats
from dynspec.methods.sample import density
from dynspec.methods.sample.chain import Chain
from dynspec.methods.sample.posterior import LogDensity, Posterior
from dynspec.methods.sample.whitening import Whitening
from dynspec.methods.shared.importing import postponed

_STATISTICS = {
    "lp": "logp",
    "diverging": "diverging",
    "energy": "energy",
    "step_size": "step_size",
    "n_steps": "n_steps",
    "acceptance_rate": "mean_tree_accept",
    "reached_max_treedepth": "maxdepth_reached",
}


def nuts(
    posterior: Posterior,
    whitening: Whitening,
    first: Floats,
    generator: np.random.Generator,
    *,
    draws: int,
    warmup: int,
    acceptance: float,
    max_depth: int,
) -> Chain:
    """`first` is a z at which the model can be solved. A higher `acceptance` gives smaller steps."""
    nutpie, low_rank = _nutpie()
    function = LogDensity(posterior, whitening)
    sampler = nutpie.sample(
        _model(function, whitening.to_y(first)),
        draws=draws,
        tune=warmup,
        chains=1,
        cores=1,
        seed=int(generator.integers(2**63)),
        target_accept=acceptance,
        maxdepth=max_depth,
        progress_bar=False,
        return_raw_trace=True,  # making ArviZ's objects would take longer than a small model's chain
        blocking=False,  # or Ctrl-C would return part of a chain as if it were whole
        **low_rank,
    )
    try:
        (records,), (table,) = sampler.wait().get_arrow_trace()
    except BaseException:
        sampler.cancel()
        raise
    finally:
        function.raise_fault()
    record = _column(records, "record").reshape(warmup + draws, -1)
    return Chain(
        record[warmup:, :-1].copy(),
        {ours: _column(table, theirs)[warmup:].copy() for ours, theirs in _STATISTICS.items()},
        function.native.evaluations,
        int(record[-1, -1] - record[warmup - 1, -1]),
        function.last_failure(),
    )


@cache
def _nutpie() -> tuple[Any, dict[str, Any]]:
    """The package, and how its version is asked for a mass matrix that follows correlations."""
    with postponed("arviz", InferenceData=object):  # nutpie needs it only for results that we do not ask for
        import nutpie
    if "adaptation" in inspect.signature(nutpie.sample).parameters:
        return nutpie, {"adaptation": "low_rank"}
    return nutpie, {"low_rank_modified_mass_matrix": True}


def _model(function: LogDensity, first: Floats) -> Any:
    """nutpie's class for PyMC models is the one that takes function pointers, and it needs nothing of PyMC."""
    from nutpie.compile_pymc import CompiledPyMCModel

    size = len(first)
    unused = dict.fromkeys(field.name for field in dataclasses.fields(CompiledPyMCModel))
    given = {
        "compiled_logp_func": density.nutpie_density,
        "compiled_expand_func": density.nutpie_record,
        "initial_point_func": lambda _: first.copy(),
        "user_data": SimpleNamespace(ctypes=SimpleNamespace(data=function.native.address), owner=function),
        "n_expanded": size + 1,
        "shape_info": (["record"], None, [(size + 1,)]),
        "_n_dim": size,
    }
    return CompiledPyMCModel(**unused | given)


def _column(batch: Any, name: str) -> Any:
    import pyarrow

    column = pyarrow.array(batch.column(name))
    return (column.flatten() if hasattr(column, "flatten") else column).to_numpy(zero_copy_only=False)

"""Posterior draws as NetCDF, in ArviZ's layout. Writing them does not load ArviZ, which takes seconds."""

import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dynspec.methods.posterior.draws import Draws

POSTERIOR = "posterior.nc"
_DIMENSIONS = ("chain", "draw")


def posterior_netcdf(draws: Draws) -> bytes:
    """ArviZ knows no weights, so weighted draws are resampled for it, and kept whole in a further group."""
    import h5netcdf

    names = [_variable_name(name, draws.names) for name in draws.names]
    values = dict(zip(names, np.moveaxis(draws.values, 2, 0), strict=True))
    groups = {"posterior": values, "sample_stats": dict(draws.statistics)}
    if draws.weights is not None:
        chosen, shape = draws.resampled(len(draws.pooled)), draws.values.shape[:2]
        groups = {
            group: {name: array.ravel()[chosen].reshape(shape) for name, array in arrays.items()}
            for group, arrays in groups.items()
        }
        groups |= {"particles": values, "particle_stats": {"weight": draws.shares.reshape(shape)}}
    stream = io.BytesIO()
    with h5netcdf.File(stream, "w") as file:
        for name, arrays in groups.items():
            if arrays:
                _fill(file.create_group(name), arrays, draws.doubt)
    return stream.getvalue()


def _variable_name(name: str, names: Any) -> str:
    """A parameter cannot be named like a dimension."""
    if name in _DIMENSIONS:
        while name in names:
            name += "_"
    return name


def _fill(group: Any, arrays: Mapping[str, NDArray[Any]], doubt: str) -> None:
    group.dimensions = dict(zip(_DIMENSIONS, next(iter(arrays.values())).shape, strict=True))
    group.attrs.update({"inference_library": "dynspec"} | ({"doubt": doubt} if doubt else {}))
    for name in _DIMENSIONS:
        group.create_variable(name, (name,), data=np.arange(group.dimensions[name].size))
    for name, array in arrays.items():
        is_boolean = array.dtype == bool
        variable = group.create_variable(
            name, _DIMENSIONS, data=array.astype(np.int8) if is_boolean else array
        )
        if is_boolean:  # NetCDF has no such type, and this is how xarray marks it
            variable.attrs["dtype"] = "bool"


def read_posterior(path: Path) -> Any:
    import warnings

    with warnings.catch_warnings(action="ignore", category=FutureWarning):  # a notice on import
        import arviz

    return arviz.from_netcdf(str(path), engine="h5netcdf")

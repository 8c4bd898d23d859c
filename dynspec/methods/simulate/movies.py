"""The `simulate` task for a model in space."""

import itertools
import tempfile
from collections.abc import Iterator
from functools import partial
from typing import IO

import numpy as np
import pandas

from dynspec.engines.native import Floats
from dynspec.methods.base import Context, Outcome, Plot, draw_seed
from dynspec.methods.fields.animation import animation
from dynspec.methods.fields.figures import MOST_CHANNELS, draw_patterns, patterns_shown
from dynspec.methods.fields.simulation import Filming
from dynspec.methods.shared.wording import counted
from dynspec.methods.simulate.options import SimulateOptions
from dynspec.methods.simulate.result import SimulateResult
from dynspec.methods.simulate.scans import settings_of
from dynspec.problem.errors import listing

_PREVIEW_VALUES, _PREVIEW_FRAMES = 1 << 22, 500


def run(options: SimulateOptions, context: Context) -> Outcome:
    problem, count = context.problem, options.trajectories or 1
    filming, files, rows, preview = Filming(problem, options.variables), {}, [], None
    wanted = [
        (setting, experiment)
        for setting in settings_of(problem, options)
        for experiment, _ in itertools.product(setting.experiments, range(count))
    ]
    seed = draw_seed(context.executor)
    for number, (setting, experiment) in enumerate(wanted, 1):
        name = "movie.npy" if len(wanted) == 1 else f"movie-{number}.npy"
        files[name] = tempfile.TemporaryFile()  # noqa: SIM115  (the run folder copies it)
        values = {**options.parameters, **setting.scanned}
        chunks = filming.chunks(setting.times, values, experiment, np.random.default_rng([seed, number]))
        shape = (len(setting.times), len(filming.variables), *filming.simulator.space.shape)
        stride = max(-(-shape[0] // _PREVIEW_FRAMES), -(-int(np.prod(shape)) // _PREVIEW_VALUES))
        thinned = _write(files[name], chunks, shape, stride)
        preview = preview or (np.swapaxes(thinned, 0, 1), setting.times[::stride])
        steps = {"steps": filming.simulator.steps, "shortest_step": filming.simulator.shortest_step}
        rows.append({"file": name, "experiment": experiment, **setting.scanned, "frames": shape[0], **steps})
    assert preview is not None
    space, table = filming.simulator.space, pandas.DataFrame(rows)
    result = SimulateResult(
        variables=filming.variables,
        experiments=list(dict.fromkeys(table["experiment"])),
        parameter_sets=len(wanted) // count // table["experiment"].nunique(),
        trajectories=count,
        synthetic_measurements=0,
    )
    movies = counted(len(wanted), "movie")
    answer = (
        f"Simulated {movies} of {listing(filming.variables, 6)} on "
        f"{' × '.join(map(str, space.shape))} cells. The axes are time, variable and space."
    )
    draw = partial(draw_patterns, {"": preview[0]}, filming.variables, space, preview[1])
    reason = "as asked" if space.step else "where reaction and diffusion are fastest"
    step = f"{table['shortest_step'].min():.3g} ({reason}), or less to end on a frame"
    return Outcome(
        result.model_dump(),
        [answer],
        tables={"movies": table},
        plots={"patterns": Plot(f"The first movie: {patterns_shown(space)}.", draw)},
        choices={"method": space.method, "step": step},
        files={**files, "animation.gif": animation(list(preview[0][:MOST_CHANNELS]), share_colours=False)},
    )


def _write(stream: IO[bytes], chunks: Iterator[Floats], shape: tuple[int, ...], stride: int) -> Floats:
    """In single precision, piece by piece. Gives one frame in `stride`."""
    np.lib.format.write_array_header_1_0(stream, {"descr": "<f4", "fortran_order": False, "shape": shape})
    kept, done = [], 0
    for frames in chunks:
        stream.write(frames.astype("<f4").tobytes())
        kept.append(frames[-done % stride :: stride].copy())
        done += len(frames)
    return np.concatenate(kept)

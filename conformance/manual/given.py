"""Small synthetic stand-ins for the files that the manual takes a reader to have."""

from pathlib import Path

import numpy as np
import pandas

import dynspec
from conformance.manual import ROOT

_GENES = ["CDH1", "EPCAM", "VIM", "FN1", *(f"G{number}" for number in range(296))]
_BLOTS = """\
model:
  states: {ERK: 1, pERK: 0}
  reactions:
    activation: {equation: ERK -> pERK, mass_action: k}
parameters:
  k: {bounds: [0.01, 10]}
data: blots.csv
"""


def _petab(path):
    dynspec.load(ROOT / "specs" / "metabolites.yaml").export("petab1", path)


def _petab_select(path):
    header = "model_subspace_id\tmodel_subspace_petab_yaml\tk_shortcut"
    Path("space.tsv").write_text(f"{header}\nall\tproblem.yaml\t0;estimate\n")
    path.write_text(
        "format_version: 1.0.0\ncriterion: AIC\nmethod: forward\nmodel_space_files: [space.tsv]\n"
    )


def _sbml(path):
    dynspec.load(ROOT / "specs" / "influenza.yaml").export("sbml", path)


def _blots(path):
    Path("blots.csv").write_text(
        "experiment,time,blot\n"
        + "".join(
            f"{gel},{time},{scale * (1 - np.exp(-time)) + 1 + 0.1 * (-1) ** time}\n"
            for gel, scale in (("gel1", 5), ("gel2", 20))
            for time in range(6)
        )
    )
    path.write_text(_BLOTS)


@pandas.option_context("future.infer_string", False)  # anndata cannot write pandas 3's strings
def _anndata(path):
    import anndata

    generator, cells = np.random.default_rng(0), 120
    labels = {
        "leiden": (np.arange(cells) % 4).astype(str),
        "line": np.repeat(["treated", "primed"], cells // 2),
        "dpt_pseudotime": generator.random(cells),
    }
    counts = generator.poisson(3, (cells, len(_GENES))).astype(np.float32)
    obs = pandas.DataFrame(labels, [f"c{number}" for number in range(cells)])
    anndata.AnnData(counts, obs, pandas.DataFrame(index=_GENES)).write_h5ad(path)


def _tiff(path):
    import tifffile

    frames = np.random.default_rng(0).poisson(20, (20, 24, 24)).astype(np.uint16)
    frames[:, 4:20, 4:20] += 200
    tifffile.imwrite(path, frames, imagej=True, resolution=(1, 1), metadata={"axes": "TYX", "finterval": 2})


def _array(path):
    np.save(path, np.random.default_rng(0).normal(size=(20, 2, 24, 24)))


def _fcs(path):
    import flowio

    events = np.random.default_rng(0).gamma(20, 5, 50 * 5).tolist()
    with path.open("wb") as file:
        flowio.create_fcs(file, events, ["Ras", "Akt", "Raf", "Mek", "FL1-A"])


MAKERS = {
    "problem.yaml": _petab,
    "selection.yaml": _petab_select,
    "model.xml": _sbml,
    "blots.yaml": _blots,
    "cells.h5ad": _anndata,
    "counts.h5ad": _anndata,
    "cell1.tif": _tiff,
    "simulated.npy": _array,
    "resting.fcs": _fcs,
}

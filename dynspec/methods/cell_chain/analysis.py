"""All that is computed from the accepted cells together."""

from dataclasses import dataclass

import numpy as np
import pandas

from dynspec.engines.native import Floats, Ints
from dynspec.methods.cell_chain import genes as gene_tests
from dynspec.methods.cell_chain import variation
from dynspec.methods.cell_chain.chain import Chain
from dynspec.methods.cell_chain.clusters import cluster
from dynspec.methods.cell_chain.expression import Genes
from dynspec.methods.cell_chain.options import CellChainOptions
from dynspec.methods.cell_chain.prediction import most_similar

FEWEST_CELLS = 3
# A prior that shrinks one parameter shifts those that are correlated with it, which would inherit its genes.
LINK_WIDTH = 5.0


@dataclass(frozen=True, eq=False)
class Analysis:
    values: Floats  # what genes are tested against, by accepted cell and acting parameter
    labels: Ints  # each accepted cell's cluster
    tables: dict[str, pandas.DataFrame]  # only those that the cells and the genes allow


def analyse(
    chain: Chain, genes: Genes | None, options: CellChainOptions, generator: np.random.Generator
) -> Analysis:
    names = [cell.name for cell in chain.accepted]
    if len(names) < FEWEST_CELLS:
        tables = {"sensitivity": variation.sensitivity(chain)} if names else {}
        return Analysis(np.empty((0, 0)), np.ones(len(names), np.int64), tables)
    estimates = variation.comparable_means(chain)
    unshrunk = variation.comparable_means(chain, LINK_WIDTH).values
    labels = cluster(estimates.standardised, options.clusters, generator)
    typical = int(np.linalg.norm(estimates.standardised, axis=1).argmin())
    focal = names.index(options.focal) if options.focal in names else typical
    similar = most_similar(genes, [names[focal]], names, options.neighbours + 1).get(names[focal], [])
    tables = {
        "parameters": variation.drift(chain, estimates),
        "correlations": variation.correlations(chain, estimates),
        "sensitivity": variation.sensitivity(chain),
        "focal": variation.about_focal_cell(chain, focal, similar),
        "clusters": _clusters(chain, labels),
    }
    known = [index for index, name in enumerate(names) if genes and name in genes.row]
    if genes and len(genes.names) and len(known) >= gene_tests.FEWEST_CELLS:
        expression = genes.of([names[index] for index in known])
        tables["links"] = gene_tests.links(expression, genes.names, unshrunk[known], chain.names)
        tables["markers"] = gene_tests.markers(expression, genes.names, labels[known])
    return Analysis(unshrunk, labels, tables)


def _clusters(chain: Chain, labels: Ints) -> pandas.DataFrame:
    means = np.array([cell.marginals("mean") for cell in chain.accepted])[:, chain.acting]
    rows = [
        (label, int((labels == label).sum()), *np.median(means[labels == label], axis=0))
        for label in np.unique(labels)
    ]
    return pandas.DataFrame(rows, columns=["cluster", "cells", *(f"median_{name}" for name in chain.names)])

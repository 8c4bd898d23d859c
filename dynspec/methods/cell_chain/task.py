"""The `cell_chain` task, after chapter 2 of Wu's thesis: see docs/cell-chain.md."""

import io
from collections import Counter

import numpy as np
import pandas

from dynspec.formats.files import Content
from dynspec.methods.base import Context, Outcome, draw_seed
from dynspec.methods.cell_chain import findings
from dynspec.methods.cell_chain.analysis import Analysis, analyse
from dynspec.methods.cell_chain.chain import Chain, sample_cells
from dynspec.methods.cell_chain.courses import evenly
from dynspec.methods.cell_chain.expression import Measured, variable_genes
from dynspec.methods.cell_chain.figures import plots
from dynspec.methods.cell_chain.options import CellChainOptions
from dynspec.methods.cell_chain.ordering import order_cells
from dynspec.methods.cell_chain.population import Population, screen
from dynspec.methods.cell_chain.prediction import SOURCES, predict_unfitted
from dynspec.methods.cell_chain.result import CellChainResult, CellResult, Link
from dynspec.problem import SolveError
from dynspec.problem.errors import bad_input, listing


def run(options: CellChainOptions, context: Context) -> Outcome:
    problem, executor, measured = context.problem, context.executor, context.prepared
    population = screen(problem, options)
    if not population.to_fit:
        reasons = listing(
            f"{count:,} for {why}" for why, count in Counter(population.left_out.values()).items()
        )
        raise bad_input(
            f"every cell is left out: {reasons}", remedy="Check the traces and their preparation."
        )
    genes = (
        variable_genes(measured, options.expression, list(population.data)) if options.expression else None
    )
    ordering, clustering, predicting = np.random.default_rng(draw_seed(executor)).spawn(3)
    order = order_cells(population, genes, options, ordering)
    chain = sample_cells(problem, population, order.cells, options, executor)
    if not any(cell.record["posterior"] for cell in chain.cells):
        raise SolveError(f"no cell could be sampled. In the first, {chain.cells[0].record['faults'][0]}")
    analysis, unmatched = analyse(chain, genes, options, clustering), _unmatched(population, measured)
    if chain.accepted:
        predicted = predict_unfitted(problem, population, chain, genes, options, executor, predicting)
        analysis.tables["prediction"] = predicted
    result = _result(chain, population, analysis)
    return Outcome(
        fields=result.model_dump(),
        answer=list(findings.answer(result, analysis, options)),
        doubts=[
            *findings.doubts(chain, analysis, options),
            *findings.fit_doubts(chain, population),
            *findings.data_doubts(population, order, unmatched),
        ],
        tables=_tables(result, analysis, unmatched),
        plots=plots(chain, population, genes, analysis),
        choices=findings.choices(chain, order, options) | ({"expression": genes.treatment} if genes else {}),
        files=_draws(chain),
        state=chain,
    )


def _unmatched(population: Population, measured: Measured | None) -> dict[str, list[str]]:
    """By what they lack."""
    if measured is None:
        return {}
    traced, expressed = population.data | population.left_out, dict.fromkeys(measured.cells.tolist())
    return {
        "expression": [cell for cell in traced if cell not in expressed],
        "a trace": [cell for cell in expressed if cell not in traced],
    }


def _result(chain: Chain, population: Population, analysis: Analysis) -> CellChainResult:
    labels = {cell.name: int(label) for cell, label in zip(chain.accepted, analysis.labels, strict=True)}
    absent = pandas.DataFrame()
    links, markers, predicted = (
        analysis.tables.get(name, absent) for name in ("links", "markers", "prediction")
    )
    return CellChainResult(
        cells={
            cell.name: CellResult(**cell.record, chain=cell.chain + 1, cluster=labels.get(cell.name))
            for cell in chain.cells
        },
        left_out=population.left_out,
        clusters=len(set(labels.values())),
        markers={str(k): list(rows["gene"]) for k, rows in markers.groupby("cluster")}
        if len(markers)
        else {},
        links=[Link(**row) for row in links.to_dict("records") if row["significant"]] if len(links) else [],
        prediction_errors={
            s: predicted[s].median() for s in SOURCES if len(predicted) and predicted[s].notna().any()
        },
    )


def _tables(
    result: CellChainResult, analysis: Analysis, unmatched: dict[str, list[str]]
) -> dict[str, pandas.DataFrame]:
    cells = [
        {
            "cell": name,
            **cell.model_dump(include={"chain", "converged", "skipped", "error", "tries", "cluster"}),
            "smallest_ess": min((min(m.ess, m.ess_tail) for m in cell.posterior.values()), default=np.nan),
            "largest_rhat": max((m.rhat or np.inf for m in cell.posterior.values()), default=np.nan),
            "faults": "; ".join(cell.faults),
        }
        for name, cell in result.cells.items()
    ]
    posteriors = [
        {"cell": name, "parameter": parameter, **dict(marginal), "converged": cell.converged}
        for name, cell in result.cells.items()
        for parameter, marginal in cell.posterior.items()
    ]
    lacking = [(cell, lack) for lack, names in unmatched.items() for cell in names]
    tables = {
        **{name: frame for name, frame in analysis.tables.items() if name == "parameters"},
        "cells": pandas.DataFrame(cells).astype({"cluster": "Int64"}),
        "posteriors": pandas.DataFrame(posteriors),
        **analysis.tables,
        "left_out": pandas.DataFrame(result.left_out.items(), columns=["cell", "reason"]),
        "unmatched": pandas.DataFrame(lacking, columns=["cell", "lacks"]),
    }
    return {name: frame for name, frame in tables.items() if len(frame)}


def _draws(chain: Chain) -> dict[str, Content]:
    if not chain.accepted:
        return {}
    count = min(len(cell.array("draws")) for cell in chain.accepted)
    values = np.empty((len(chain.accepted), count, len(chain.posterior.names)))
    for row, cell in enumerate(chain.accepted):
        values[row] = evenly(cell.array("draws"), count)
    stream = io.BytesIO()
    np.savez(
        stream, cells=[cell.name for cell in chain.accepted], parameters=chain.posterior.names, values=values
    )
    return {"draws.npz": stream.getvalue()}

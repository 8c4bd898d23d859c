"""The `discover` task: propose candidates by one of the methods, refine them, and complete the model."""

from collections.abc import Sequence
from dataclasses import replace

import pandas

from dynspec.methods.base import Context, Executor, Outcome
from dynspec.methods.discover import findings, refine
from dynspec.methods.discover.candidate import Equations
from dynspec.methods.discover.completion import complete, spec_files
from dynspec.methods.discover.discovery import Discovery, result
from dynspec.methods.discover.figures import plots
from dynspec.methods.discover.holdout import with_test
from dynspec.methods.discover.options import DiscoverOptions
from dynspec.methods.discover.proposal import Proposal
from dynspec.methods.discover.screening import screen
from dynspec.methods.discover.series import Series
from dynspec.methods.discover.tables import tables
from dynspec.methods.discover.unrefined import unrefined
from dynspec.methods.shared import library
from dynspec.methods.shared.library import vocabulary
from dynspec.problem import Problem
from dynspec.problem.initial import from_first_times


def run(options: DiscoverOptions, context: Context) -> Outcome:
    equations, series, cautions = prepare(options, context.problem)
    proposal = propose(equations, series, options, context.executor)
    if options.refine:
        found = refine.refine(equations, series, proposal.seeds, context.executor)
    else:
        found = unrefined(equations, series, proposal.candidates)
    ranked = [
        replace(each, terms={s: each.terms.get(s, {}) for s in equations.library})
        for each in found.candidates
    ]
    discovery = Discovery(equations, series, replace(found, candidates=ranked))
    whole = complete(equations.problem, series, discovery.best, found.courses, found.noise)
    networks = {"networks": pandas.DataFrame(proposal.networks)} if proposal.networks else {}
    return Outcome(
        fields=result(discovery).model_dump(),
        answer=list(findings.answer(discovery)),
        doubts=list(dict.fromkeys([*found.doubts, *findings.doubts(discovery), *cautions, *series.notes])),
        tables=tables(discovery) | networks,
        plots=plots(discovery),
        choices={**proposal.choices, **found.choices},
        problem=whole,
        files=spec_files(whole),
        state=discovery,
    )


def prepare(options: DiscoverOptions, problem: Problem) -> tuple[Equations, Series, Sequence[str]]:
    """What every method works on, and sentences on what is amiss with it."""
    problem = from_first_times(with_test(problem, options.holdout))
    series = Series.of(problem)
    offered = Equations(problem, library.lower(options.library, vocabulary(problem, series.typical)))
    equations, cautions = screen(offered, series)
    return equations, series, cautions


def propose(equations: Equations, series: Series, options: DiscoverOptions, executor: Executor) -> Proposal:
    if options.method == "integral":
        candidates = refine.propose(equations, series)
        return Proposal(candidates, candidates)
    from dynspec.methods.discover.paper.procedure import propose as by_the_paper

    return by_the_paper(equations, series, options, executor)

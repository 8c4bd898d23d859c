"""The `profile` task: take the profiles from the best optimum that is known, and say what they show."""

from collections.abc import Sequence

import numpy as np

from dynspec.engines.native import Floats
from dynspec.methods.base import Context, Outcome
from dynspec.methods.fit.findings import Fit
from dynspec.methods.fit.task import best_fit, refit
from dynspec.methods.profile import figures, findings, tables
from dynspec.methods.profile.information import local_view
from dynspec.methods.profile.options import ProfileOptions
from dynspec.methods.profile.profiles import collect
from dynspec.methods.profile.result import ProfileResult
from dynspec.methods.profile.survey import Found, Survey
from dynspec.methods.profile.terrain import Terrain, with_sound_units
from dynspec.methods.profile.walk import GAIN

_MOST_ROUNDS = 25


def run(options: ProfileOptions, context: Context) -> Outcome:
    first = best_fit(context)
    fit, survey = take_profiles(options, context, first)
    view = local_view(survey.terrain, survey.optimum)
    profiles = collect(survey, view.noise if view else [])
    improvement = max(first.state.search.best["value"] - fit.state.search.best["value"], 0.0)
    result = ProfileResult(
        intervals={each.name: each.interval for each in profiles},
        reached={each.name: each.reached for each in profiles},
        level=options.level,
        estimates={each.name: each.estimate for each in profiles},
        verdicts={each.name: each.verdict for each in profiles},
        compensating={each.name: each.compensating for each in profiles if each.verdict != "identifiable"},
        gaps={each.name: each.gaps for each in profiles if each.gaps},
        nllh=fit.state.evaluation.nllh,
        priors=survey.terrain.priors,
        improvement=improvement,
        weak_directions=view.weak_directions if view else [],
    )
    return Outcome(
        fields=result.model_dump(),
        answer=findings.answer(
            result, sorted(profiles, key=lambda each: each.name not in options.predictions)
        ),
        doubts=findings.doubts(result, profiles, survey.terrain.problem, view),
        tables=tables.tables(survey, profiles, view),
        plots=figures.plots(survey, profiles, view),
        problem=fit.problem,
        others={"fit": fit},
    )


def take_profiles(options: ProfileOptions, context: Context, fit: Outcome) -> tuple[Outcome, Survey]:
    """Begins again from each better optimum, which replaces the fit."""
    state: Fit = fit.state
    terrain = Terrain(
        state.problem, state.log_prior is not None, state.options.hierarchical, options.max_iterations
    )
    terrain = with_sound_units(terrain, _estimates(fit))
    best, lead, seen = state.search.best["value"], _estimates(fit), list[Found]()
    for count in range(1, _MOST_ROUNDS + 1):
        values, height = terrain.descend(lead)
        if height < best - GAIN:
            fit = refit(context, fit, dict(zip(terrain.names, values.tolist(), strict=True)))
            best = min(height, fit.state.search.best["value"])
        survey = Survey(terrain, options, _estimates(fit), best, _known(terrain, fit.state, seen))
        is_valid = survey.take(context.executor, f", round {count}" * (count > 1), count == _MOST_ROUNDS)
        if is_valid and not survey.better:
            break
        if is_valid and survey.better:
            lead = survey.better.values
            seen += [(side.points[-1].values, side.points[-1].height) for side in survey.sides]
    return fit, survey


def _estimates(fit: Outcome) -> Floats:
    return np.array(list(fit.state.estimates.values()))


def _known(terrain: Terrain, fit: Fit, seen: Sequence[Found]) -> list[Found]:
    ends = [
        (terrain.to_natural(np.array(each["x"])), each["value"])
        for each in fit.starts
        if each["x"] is not None
    ]
    return sorted([*ends, *seen], key=lambda each: each[1])

"""Run the search, and put what it found in the user's terms."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from dynspec.methods.base import Executor
from dynspec.methods.discover.candidate import Candidate, Equations, PerTerm, Refinement, Scatter
from dynspec.methods.discover.refine import evidence
from dynspec.methods.discover.refine.courses import Courses
from dynspec.methods.discover.refine.fitting import Fit, fit
from dynspec.methods.discover.refine.noise import TIGHT, Noise
from dynspec.methods.discover.refine.search import Search
from dynspec.methods.discover.refine.workspace import Workspace
from dynspec.methods.discover.series import Series
from dynspec.problem.errors import listing

_MOST_SEEDS = 12
_MOST_REPORTED = 10  # candidates, unless there are more rivals
_SOLVER_ERROR = 1e-4  # takes the place of the model error in the final estimates
_STATED = "the data's sds"


def refine(
    equations: Equations, series: Series, seeds: Sequence[Candidate], executor: Executor
) -> Refinement:
    """`seeds` are where the search starts, best first; there may be none."""
    with np.errstate(all="ignore"):  # wrong candidates overflow, and are judged by their results
        space = Workspace(equations, series)
        search = Search(space)
        ranked = search.run([space.guess(seed) for seed in seeds[:_MOST_SEEDS]])
        return _findings(space, search, ranked, seeds, executor)


def _findings(
    space: Workspace, search: Search, ranked: Sequence[Fit], seeds: Sequence[Candidate], executor: Executor
) -> Refinement:
    criteria = [search.criterion(each) for each in ranked]
    rivals = evidence.rivals([frozenset(space.system.terms(each.guess.slots)) for each in ranked], criteria)
    final = [_polished(search, each) for each in ranked[: max(_MOST_REPORTED, rivals + 1)]]
    origins = {seed.structure: seed.origin for seed in reversed(seeds)}
    candidates = [
        replace(each, criterion=criterion, origin=origins.get(each.structure) or "adding and dropping terms")
        for each, criterion in zip((_candidate(space, each) for each in final), criteria, strict=False)
    ]
    noise, courses = search.noise_about(final[0]), Courses(space, final[0].guess)
    misfit = list(_misfit_doubts(space, noise))
    return Refinement(
        candidates=candidates,
        survival=_survival(space, search, ranked, executor),
        noise=_scatter(space, noise),
        courses=courses.found,
        rivals=rivals,
        fits=not misfit,
        doubts=[
            *misfit,
            *_search_doubts(space, search, ranked[0]),
            *_course_doubts(courses),
        ],
        choices=_choices(space, noise, search, courses),
    )


def _polished(search: Search, found: Fit) -> Fit:
    """The allowance for model error serves the choice of terms. Estimates and their errors follow the noise."""
    weights = search.noise_about(found).weights(TIGHT, _SOLVER_ERROR, wary=True)
    again = fit(
        search.solver, found.guess, replace(weights, gaps=np.maximum(weights.gaps / 10, search.weights.gaps))
    )
    return again if again and again.is_settled and again.guess.slots == found.guess.slots else found


def _candidate(space: Workspace, found: Fit) -> Candidate:
    grid, slots, errors = space.grid, found.guess.slots, found.errors
    measured = np.flatnonzero(grid.seen.any(axis=0))
    residuals = np.where(grid.seen, found.at.predicted - grid.means, np.nan)[:, measured]
    return replace(
        space.candidate(found.guess),
        errors=space.by_term(slots, errors[: len(slots)]),
        other_errors=space.by_name(slots, errors[len(slots) :]),
        misfit=float(np.sqrt(np.nanmean((residuals / grid.spreads[measured]) ** 2))),
    )


def _survival(space: Workspace, search: Search, ranked: Sequence[Fit], executor: Executor) -> PerTerm:
    squares = [search.noise.scaled_squares(each.at.predicted, search.weights)[0] for each in ranked]
    contest = evidence.Contest.of([search.criterion(each) for each in ranked], np.transpose(squares))
    (result,) = executor.map("resampling", evidence.resample, contest, [0])
    counts: Counter[int] = Counter()
    for each, wins in zip(ranked, result["wins"], strict=True):
        counts += Counter(dict.fromkeys(space.system.terms(each.guess.slots), wins))
    slots = tuple(sorted(counts))
    return space.by_term(slots, np.array([counts[slot] for slot in slots]) / evidence.RESAMPLES)


def _scatter(space: Workspace, noise: Noise) -> dict[str, Scatter]:
    grid, found = space.grid, {}
    for state in np.flatnonzero(grid.seen.any(axis=0)):
        name, seen = space.system.states[state], grid.seen[:, state]
        if grid.tracks[0].has_sds[state]:
            sd = np.sqrt(np.mean(grid.counts[seen, state] / grid.masses[seen, state]))
            found[name] = Scatter(float(sd), 0.0, is_given=True)
        else:
            found[name] = Scatter(float(noise.additive[state]), float(noise.proportional[state]))
    return found


def _misfit_doubts(space: Workspace, noise: Noise) -> Iterator[str]:
    if misfits := evidence.misfits(noise):
        shares = listing(f"{space.system.states[state]} by {share:.0%}" for state, share in misfits.items())
        yield (
            f"No candidate fits: beyond the noise, the best one misses {shares} of the spread. "
            "The library may lack a term, or the model a state."
        )
    elif share := evidence.unexplained(noise):
        yield (
            f"No candidate fits: the best one leaves {share:.0%} of the variance as noise. "
            "The data may hold no dynamics, or be too far apart in time to show them."
        )


def _search_doubts(space: Workspace, search: Search, best: Fit) -> Iterator[str]:
    if not best.is_settled:
        yield "The fit of the best candidate did not converge, so its coefficients and rank are uncertain."
    if search.is_exhausted:
        yield "The search was still improving when it reached its limit, so a better candidate may exist."
    if hidden := [
        s for s, seen in zip(space.system.states, space.grid.seen.T, strict=True) if not seen.any()
    ]:
        yield f"There are no measurements of {listing(hidden)}, so quite different equations may fit as well."


def _course_doubts(courses: Courses) -> Iterator[str]:
    if courses.is_sensitive:
        yield (
            "The solution is very sensitive to its initial state, as in chaos. It was fitted in joined segments; "
            "a single solve, such as `fit` makes, follows the data for a short time only."
        )
    if courses.lost_start:
        yield (
            "The best candidate cannot be solved back from the first measurement to the experiment's start. "
            "Set the model's 'start' to the time of the first measurement."
        )


def _choices(space: Workspace, noise: Noise, search: Search, courses: Courses) -> dict[str, str]:
    grid, kinds = space.grid, defaultdict[str, list[str]](list)
    for name, each in _scatter(space, noise).items():
        size = space.series.sizes[space.system.states.index(name)]
        mixed = (
            "proportional" if each.additive < each.proportional * size / 20 else "additive and proportional"
        )
        kinds[_STATED if each.is_given else mixed if each.proportional else "additive"].append(name)
    noises = "; ".join(f"{kind} for {listing(names)}" for kind, names in kinds.items())
    choices = {
        "noise": noises + ("" if set(kinds) == {_STATED} else " (the likeliest form)"),
        "criterion": f"extended BIC (errors count as at least {search.model_error:.1%} of a state's sd, "
        "so that negligible terms stay out)",
        "search": f"{len(search.tried)} candidates, of which {len(search.tried - search.solved)} blew up or were stiff",
        "shooting": f"{len(grid.begin)} joined segments, so that a poor candidate stays near the data",
    }
    pooled = sum(len(track.replicates) > 1 for track in grid.tracks)
    if pooled or len(grid.tracks) > len({track.experiment for track in grid.tracks}):
        apart = "those that stay on one side of the others get their own"
        choices["replicates"] = f"they share an initial state; {apart} ({len(grid.tracks)} estimated in all)"
    if courses.borrowed_start:
        choices["held-out starts"] = (
            "a time course without training rows gets its initial state from its first tenth"
        )
    return choices

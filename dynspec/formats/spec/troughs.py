"""A sample at the very time of a dose is a trough or a peak, and only the user knows which."""

from dataclasses import replace

from dynspec.formats.spec.source import Source
from dynspec.problem import Period, Problem
from dynspec.problem.errors import listing
from dynspec.problem.grouping import rows_by

MOMENT = 1e-12  # relative to the time: far above what engines count as one instant, and below any tolerance
Dose = tuple[str, int, list[float]]  # an experiment, a position in its schedule, and the times


def after_samples(periods: list[Period], instants: set[float]) -> list[Period]:
    """All that changes at these instants does so a moment later, in the same order."""
    return [
        replace(each, start=each.start + MOMENT * (abs(each.start) or 1.0))
        if each.start in instants
        else each
        for each in periods
    ]


def check_sides(source: Source, problem: Problem, doses: list[Dose]) -> None:
    """`doses` are those that do not say on which side of them a sample lies."""
    data = problem.measurements
    if not doses or source.mistakes:
        return
    rows_at = rows_by(zip(data.experiment, data.time.tolist(), strict=True))
    seen = {
        name: problem.model.inputs_of([each.formula]) & problem.model.states.keys()
        for name, each in problem.observables.items()
    }
    for experiment, index, times in doses:
        dosed = source.spec.experiments[experiment].schedule[index].add.keys()
        unclear = {
            time: name
            for time in times
            for name in data.observable[rows_at.get((experiment, time), [])]
            if not seen[name].isdisjoint(dosed)
        }
        if unclear:
            source.mistakes.add(
                f"'{next(iter(unclear.values()))}' is measured at the very time at which this makes it jump: "
                + listing((f"{time:g}" for time in unclear), 4),
                source.key_at("experiments", experiment, "schedule", index, "add"),
                "Add 'measured: before' for troughs and pre-dose samples, or else 'measured: after'.",
            )

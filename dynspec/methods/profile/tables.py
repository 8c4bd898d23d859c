"""The tables of the profiles."""

from collections.abc import Sequence

import pandas

from dynspec.methods.profile.findings import note
from dynspec.methods.profile.information import LocalView
from dynspec.methods.profile.profiles import Profile
from dynspec.methods.profile.survey import Survey
from dynspec.methods.shared.frames import row_keys, side_by_side


def tables(
    survey: Survey, profiles: Sequence[Profile], view: LocalView | None
) -> dict[str, pandas.DataFrame]:
    found = {"intervals": _intervals(profiles), "profiles": _points(survey, profiles)}
    if view:
        rows = row_keys(survey.terrain.problem.measurements)
        found["directions"] = side_by_side({"standard_error": view.errors}, view.directions, view.names)
        found["sensitivities"] = side_by_side(
            rows | {"simulated": view.simulated}, view.derivatives, view.names
        )
    return found


def _intervals(profiles: Sequence[Profile]) -> pandas.DataFrame:
    rows = [
        (each.name, each.estimate, *each.interval, each.verdict, ", ".join(each.compensating), note(each))
        for each in profiles
    ]
    columns = ["name", "estimate", "low", "high", "verdict", "compensating", "note"]
    return pandas.DataFrame(rows, columns=columns).astype({"low": float, "high": float})


def _points(survey: Survey, profiles: Sequence[Profile]) -> pandas.DataFrame:
    names, points = zip(*((each.name, point) for each in profiles for point in each.points), strict=True)
    first = {
        "name": names,
        "value": [each.at for each in points],
        "rise": [each.height - survey.best for each in points],
    }
    return side_by_side(first, [each.values for each in points], survey.terrain.names)

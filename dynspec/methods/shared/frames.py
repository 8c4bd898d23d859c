"""Tables whose columns are partly named by the user."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import pandas

from dynspec.problem import Measurements


def with_distinct_columns(frame: pandas.DataFrame) -> pandas.DataFrame:
    """A name's second use becomes "name (2)", as for a parameter that is called `value`."""
    uses, names = Counter[str](), []
    for name in frame.columns:
        uses[name] += 1
        names.append(name if uses[name] == 1 else f"{name} ({uses[name]})")
    return frame.set_axis(names, axis=1)


def side_by_side(first: Any, values: Any, names: Sequence[str]) -> pandas.DataFrame:
    """Columns of our own, and then one for each name."""
    parts = [pandas.DataFrame(first), pandas.DataFrame(values, columns=names)]
    return with_distinct_columns(pandas.concat(parts, axis=1))


def row_keys(data: Measurements) -> dict[str, Any]:
    """The columns that say which measurement a row is about."""
    return {"experiment": data.experiment, "observable": data.observable, "time": data.time, **data.labels}

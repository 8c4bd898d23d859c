"""Tables whose columns are partly named by the user."""

from collections import Counter

import pandas


def with_distinct_columns(frame: pandas.DataFrame) -> pandas.DataFrame:
    """A name's second use becomes "name (2)", as for a parameter that is called `value`."""
    uses, names = Counter[str](), []
    for name in frame.columns:
        uses[name] += 1
        names.append(name if uses[name] == 1 else f"{name} ({uses[name]})")
    return frame.set_axis(names, axis=1)

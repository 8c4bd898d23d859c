"""The shape of `model.network`, and of what experiments do to it."""

# ruff: noqa: RUF012  (pydantic copies each default)

from typing import Annotated, Any

from pydantic import Field

from dynspec.formats.sections import OR_EMPTY, Number, Positive, Section, or_one, shorthand


def _or_names(value: Any) -> shorthand:
    """One name, or a list of names, each of which gets `value`."""

    def expand(names: Any) -> Any:
        names = [names] if isinstance(names, str) else names
        is_listed = isinstance(names, list) and all(isinstance(each, str) for each in names)
        return dict.fromkeys(names, value) if is_listed else names

    return shorthand(expand, {"type": ["array", "string"]})


_Names = Annotated[list[str], or_one({"type": "string"})]


class NodeSpec(Section):
    activators: _Names = []
    """The nodes whose active forms activate this one."""
    inhibitors: _Names = []
    """The nodes whose active forms inactivate this one."""
    sites: Annotated[int, Field(ge=1, le=2)] | None = None
    """How many steps activate it. By default 1; `learn_network` tries both."""
    measured: bool = True
    """If false, it has no data, and passes on what its regulators do without noise."""
    detection_limit: Positive | None = None
    """A value below it counts as censored. By default, it follows from the zeros and negative values."""


NetworkSpec = Annotated[dict[str, Annotated[NodeSpec, OR_EMPTY]], _or_names(None)]


class Interventions(Section):
    stimulate: Annotated[dict[str, Annotated[Number, Field(ge=0)]], _or_names(1)] = {}
    """Nodes of a network that get a stimulus; or node: its dose, by default 1."""
    block: Annotated[dict[str, Annotated[Number, Field(ge=0, le=1)]], _or_names(1)] = {}
    """Nodes whose activity is blocked while their measured level goes on; or node: the share blocked."""
    clamp: dict[str, Annotated[Number, Field(ge=0)]] = {}
    """Node: the level at which it is held, whatever its regulators do."""

"""What result.json says about `learn_network`."""

from typing import Literal

from pydantic import ConfigDict, Field

from dynspec.formats.sections import Described


class Edge(Described):
    model_config = ConfigDict(populate_by_name=True)

    source: str = Field(alias="from")
    """The regulator."""
    to: str
    """The node that it regulates."""
    sign: Literal[1, -1]
    """1 activates, and -1 inhibits."""
    probability: float
    """Of the edge with this sign, given the data."""


class LearnNetworkResult(Described):
    edges: list[Edge]
    """Every signed edge with a probability of 0.01 or more, the likeliest first."""
    cells: int
    """How many it was learned from."""
    exact: bool
    """Whether the graphs were summed over, rather than sampled."""

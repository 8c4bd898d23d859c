"""The parsers and SymPy take a dozen frames for each level of a formula, and Python's default is 1,000 in all."""

import sys

from dynspec.problem import limits

_USUAL_DEPTH = 20  # levels
_FRAMES_PER_LEVEL = 25


def make_room(depth: int) -> None:
    """For a formula of that many levels. The room stays, as any later use of the formula needs it too."""
    if depth > _USUAL_DEPTH:
        sys.setrecursionlimit(max(sys.getrecursionlimit(), _FRAMES_PER_LEVEL * limits.EXPANDED_DEPTH))

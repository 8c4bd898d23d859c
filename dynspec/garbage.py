"""Imports make half a million objects, which Python would search for dead cycles over and over."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_NEW_OBJECTS = 20_000  # between two searches; more would let dead cycles hold on to large arrays


@contextmanager
def seldom_collected() -> Iterator[None]:
    """Takes a fifth off a short run."""
    usual = gc.get_threshold()
    gc.set_threshold(usual[0] and max(usual[0], _NEW_OBJECTS), *usual[1:])
    try:
        yield
    finally:
        gc.set_threshold(*usual)

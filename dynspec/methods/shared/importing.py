"""A library may import another, for a second or more, for the sake of a feature that dynspec does not use."""

import importlib
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any


@contextmanager
def postponed(name: str, **annotations: Any) -> Iterator[None]:
    """Meanwhile `import name` gives a stand-in, which imports the module once any other attribute is read."""

    def withdraw() -> None:
        if sys.modules.get(name) is stand_in:
            del sys.modules[name]

    def fetch(attribute: str) -> Any:
        withdraw()
        return getattr(importlib.import_module(name), attribute)

    stand_in = ModuleType(name)
    vars(stand_in).update(annotations, __getattr__=fetch)
    sys.modules.setdefault(name, stand_in)
    try:
        yield
    finally:
        withdraw()
        for each in annotations:
            delattr(stand_in, each)

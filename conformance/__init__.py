"""Runs of whole public test suites: `make conformance`."""

import os
from pathlib import Path


def corpora() -> Path:
    return Path(
        os.environ.get("DYNSPEC_CORPORA") or Path(__file__).parent.parent.parent / "shared" / "corpora"
    )


def has_corpora(user: str, *names: str) -> bool:
    """If one of those folders is absent, it says that `user` is skipped."""
    absent = [name for name in names if not (corpora() / name).is_dir()]
    if absent:
        print(f"Skipped {user}: {corpora()} has no {' or '.join(absent)}. Set DYNSPEC_CORPORA.", flush=True)
    return not absent

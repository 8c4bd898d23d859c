"""What to tell a user who lacks an extra."""

from importlib.metadata import requires


def install_command(extra: str) -> str:
    """It names the extra's packages, so it works in any folder, and never asks an index for dynspec itself."""
    entries = (entry.partition(";") for entry in requires("dynspec") or ())
    needed = [package.strip() for package, _, marker in entries if extra in marker]
    return "pip install " + " ".join(f'"{package}"' for package in needed)

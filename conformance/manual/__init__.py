"""Runs what the manual shows: the specs in specs/, and the code blocks of README.md and docs/.

tests/test_examples.py does so with the slow specs shrunk and the slow blocks left out.
`python -m conformance.manual` does it whole. docs/architecture.md explains the marks on a block.
"""

from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
TEMPLATES = sorted(path.stem for path in ROOT.glob("specs/*.yaml"))

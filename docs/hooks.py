"""For mkdocs: the README is the site's first page, and the files outside docs/ that pages link to are part of it."""

import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parent.parent
OUTSIDE = ("README.md", "CHANGELOG.md", "LICENSE", "schemas/*.json", "examples/*.py")


def on_files(files: Files, config: MkDocsConfig) -> Files:
    for path in (each for pattern in OUTSIDE for each in sorted(ROOT.glob(pattern))):
        name = path.relative_to(ROOT).as_posix().replace("README.md", "index.md")
        files.append(File.generated(config, name, abs_src_path=str(path)))
    return files


def on_page_markdown(markdown: str, **_: object) -> str:
    """Links are written for the repository. In the site, its root and docs/ are one folder."""
    return re.sub(r'(\]\(|src=")(?:docs|\.\.)/', r"\1", markdown).replace("](README.md", "](index.md")

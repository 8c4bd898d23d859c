"""The manual as a whole: its site, and its tables against the code. test_examples.py runs its code blocks."""

import re
import subprocess
import sys

import pytest
import yaml
from bs4 import BeautifulSoup

from conformance.manual import PAGES, ROOT, TEMPLATES
from dynspec.methods import METHODS
from dynspec.runs.reference import groups, reference_text
from dynspec.runs.schema import schemas

DOCS = ROOT / "docs"
WRITTEN = [page for page in PAGES if page.name != "reference.md"]
TABLE = re.compile(r"^(?:<!-- keys: (\S+) -->\n)?(\|.*\|)\n\|[-|:]+\n((?:\|.*\n)+)", re.MULTILINE)


@pytest.fixture(scope="module")
def schema():
    return schemas()


@pytest.fixture(scope="module")
def keys(schema):
    return {group.path: group.schema["properties"] for group in groups(schema["dynspec"])}


def text_of(page):
    return page.read_text(encoding="utf-8")


def tables(text):
    """Each table's mark, and its rows: the names in the first cell, and the cells by header."""
    for mark, header, body in TABLE.findall(text):
        headers, *rows = (
            [cell.strip() for cell in row.split("|")[1:-1]] for row in (header, *body.splitlines())
        )
        yield mark, [(re.findall(r"`(\w+)`", row[0]), dict(zip(headers, row, strict=False))) for row in rows]


def wrong_defaults(text, keys):
    """A default that the schema holds must be stated as it is. One that a run works out is told in words."""
    for mark, rows in tables(text):
        if list(rows[0][1])[1:2] != ["Default"]:
            continue
        if not mark or mark not in keys:
            yield f"write '<!-- keys: PATH -->' above the table of {rows[0][0]}, with a path from reference.md"
            continue
        for names, cells in rows:
            yield from (f"{mark} has no key '{name}'" for name in names if name not in keys[mark])
            defaults = [keys[mark].get(name, {}).get("default") for name in names]
            defaults = [each for each in defaults if each not in (None, [], {})]
            stated = re.sub(r"`|(?<=\d),(?=\d{3})", "", cells["Default"])
            if defaults and yaml.safe_load(f"[{stated}]") != defaults:
                yield f"{mark}: {names} default to {defaults}, not {cells['Default']}"


def test_the_site_builds_strictly(tmp_path):
    build = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", tmp_path]
    done = subprocess.run(build, cwd=ROOT, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    built = [each for each in tmp_path.glob("*.html") if each.name != "404.html"]
    assert len(built) > len(PAGES)
    for page in built:
        article = BeautifulSoup(text_of(page), "html.parser").article
        assert all((tmp_path / image["src"]).is_file() for image in article("img")), page.name
        # GitHub is more lenient about blank lines, and shows these as tables, lists and blocks.
        assert not [each for each in article("p") if re.search(r"\|---|\n- |```", each.text)], page.name


def test_the_reference_is_current(schema):
    assert text_of(DOCS / "reference.md") == reference_text(schema["dynspec"]), (
        "run: python -m dynspec.runs.schema"
    )


def test_the_reference_describes_every_key(schema):
    listed = groups(schema["dynspec"])
    assert set(schema["dynspec"]["$defs"]) <= {group.schema["title"] for group in listed}
    entries = [(group.path, *each) for group in listed for each in group.schema["properties"].items()]
    assert [(path, key) for path, key, entry in entries if not entry.get("description")] == []


@pytest.mark.parametrize("page", WRITTEN, ids=lambda path: path.name)
def test_stated_defaults_are_the_code_s(page, keys):
    assert list(wrong_defaults(text_of(page), keys)) == []


@pytest.mark.parametrize(
    ("mark", "row", "words"),
    [
        ("<!-- keys: tasks.fit -->\n", "| `max_starts` | 999 |", "default to [1000]"),
        ("<!-- keys: tasks.fit -->\n", "| `strats` | |", "no key 'strats'"),
        ("", "| `max_starts` | 1,000 |", "above the table"),
    ],
)
def test_a_wrong_default_is_noticed(mark, row, words, keys):
    (fault,) = wrong_defaults(f"{mark}| Option | Default |\n|---|---|\n{row}\n", keys)
    assert words in fault


@pytest.mark.parametrize("kind", METHODS)
def test_each_task_has_a_page_of_the_common_shape(kind, keys):
    text = text_of(DOCS / f"{kind.replace('_', '-')}.md")
    shape = ["Options", "Results", "Method", "Limits"]
    assert text.startswith(f"# {kind}\n")
    assert [each for each in re.findall(r"^## (.*)", text, re.MULTILINE) if each in shape] == shape

    path = f"tasks.{kind}"
    options = {name for mark, rows in tables(text) if mark == path for names, _ in rows for name in names}
    assert options == set(keys[path])
    fields = {name for _, rows in tables(text) for names, cells in rows if "Field" in cells for name in names}
    assert fields == set(METHODS[kind].result.model_json_schema()["properties"])


def test_everything_can_be_found():
    guide, readme = text_of(DOCS / "guide.md"), text_of(ROOT / "README.md")
    assert [name for name in [*METHODS, *TEMPLATES] if f"`{name}`" not in guide] == []
    assert [page.name for page in DOCS.glob("*.md") if f"(docs/{page.name})" not in readme] == []

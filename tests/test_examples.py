"""Every script in examples/, spec in specs/ and code block of the manual. One file, since they share their runs."""

import json
import runpy

import pytest

from conformance.manual import PAGES, ROOT, TEMPLATES
from conformance.manual.examples import Examples, command
from conformance.manual.reader import follow

PRINTS = {"fit_and_forecast": "R0 = 3.19", "own_optimiser": "negative log-likelihood: 8.11"}


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    return Examples(tmp_path_factory.mktemp("examples"))


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.stem)
def test_script(script, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(script), run_name="__main__")
    assert PRINTS[script.stem] in capsys.readouterr().out


@pytest.mark.parametrize("name", TEMPLATES)
def test_spec(name, examples):
    examples.check(name)
    folder = examples.run(name).parents[1]
    assert "$schema=dynspec.schema.json" in (folder / f"{name}.yaml").read_text(encoding="utf-8")
    assert json.loads((folder / "dynspec.schema.json").read_bytes()) == json.loads(command("schema"))


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_page(page, tmp_path, examples):
    follow(page, tmp_path, examples)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("```\nanything\n```", "neither run nor marked"),
        ("Text\n\n    indented\n", "neither run nor marked"),
        ("- an item\n  ```r\n  x <- 1\n  ```", "neither run nor marked"),
        ("<!-- not run: -->\n```\nno reason\n```", "neither run nor marked"),
        ("<!-- not run (make): a reason -->\n```sh\nmake\npip install x\n```", "'pip' is neither"),
        ("<!-- not run (make): a reason -->\n```sh\nmake\ndynspec rnu\n```", "ended with 2"),
        ("<!-- not run: a reason -->\nText", "stands before no block"),
        ("```python\nassert 1 == 2, 'it ran'\n```", "it ran"),
        ("```yaml\ntasks: [fit]\n```", "ended with 2"),
        ("<!-- over: influenza -->\n```yaml\ntasks: [fit: {strats: 1}]\n```", "strats"),
        ('```csv title="unused.csv"\ntime\n```', "no other block uses"),
        ("```console\n$ dynspec new\nWrote influenza.csv\nWrote influenza.yaml\n```", "did not print"),
    ],
)
def test_a_wrong_or_unmarked_block_fails(text, words, write, tmp_path, examples):
    with pytest.raises(AssertionError, match=words):
        follow(write(text, "page.md"), tmp_path, examples)

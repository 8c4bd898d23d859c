"""The report in a real browser: the one that DYNSPEC_CHROMIUM names, or Chromium on the PATH."""

import json
import os
import shutil
from dataclasses import replace

import pytest
import sympy
from running import SPEC, THEN_SIMULATE, study

import dynspec
from dynspec.cli import main
from dynspec.problem import TIME, Model
from dynspec.problem.written import as_written
from dynspec.runs.report.model import describe
from dynspec.runs.report.page import write_report

MARKUP = '<img src=x.png onerror="window.ran=1"></table><script>window.ran=1</script>&amp;'
FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="module")
def browser():
    names = (os.environ.get("DYNSPEC_CHROMIUM", "chromium"), "chromium-browser", "google-chrome")
    program = next(filter(None, map(shutil.which, names)), None)
    if program is None:
        pytest.skip("there is no Chromium on the PATH; install it, or set DYNSPEC_CHROMIUM")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=FLAGS)


@pytest.fixture
def visit(browser):
    """Opens a report, and fails on any console message and on any request but that for the page."""

    def open_page(path):
        page, complaints, requests = (
            browser.new_page(offline=True, viewport={"width": 1100, "height": 800}),
            [],
            [],
        )
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", complaints.append)
        page.on("request", lambda request: requests.append(request.url))
        page.goto(path.as_uri())
        assert complaints == []
        assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        assert page.evaluate("document.documentElement.scrollWidth") <= 1100
        return page

    return open_page


@pytest.fixture(scope="module")
def marked_up(tmp_path_factory):
    """100 experiments, of synthetic data; the study and one experiment have markup for a name."""
    folder, names = tmp_path_factory.mktemp("report"), [MARKUP, *(f"dose {n}" for n in range(1, 100))]
    spec = SPEC.replace("name: decay", f"name: {json.dumps(MARKUP)}").replace("starts: 6", "starts: 1")
    spec = spec.replace("  x0: {bounds: [1, 100]}", "  x0: 1") + "experiments:\n"
    spec += "".join(f"  {json.dumps(name)}: {{set: {{x0: {n + 1}}}}}\n" for n, name in enumerate(names))
    quoted = ['"' + name.replace('"', '""') + '"' for name in names]
    rows = [f"{name},{t},{(n + 1) * 0.6**t + 0.3}" for n, name in enumerate(quoted) for t in range(4)]
    return dynspec.run(study(folder, spec, "\n".join(["experiment,time,y", *rows])), out=folder / "run")


def test_the_answer_comes_first_and_the_file_stands_alone(visit, tmp_path):
    run = dynspec.run(study(tmp_path, SPEC + THEN_SIMULATE), out=tmp_path / "run")
    page = visit(run.report.rename(tmp_path / "alone.html"))
    assert page.locator("h2").all_inner_texts() == [
        "The answer",
        "The model",
        "Fit",
        "Simulate",
        "Provenance",
    ]
    assert f"{run['fit'].nllh:.2f}" in page.inner_text("#answer")
    assert page.locator("img").count() == sum(len(task.figures) for task in run)
    above, below = (part.bounding_box() for part in page.locator(".equation mfrac > *").all())
    assert above["y"] + above["height"] <= below["y"]  # dx/dt is set as a fraction


def test_a_hundred_experiments_stay_legible_and_markup_stays_text(visit, marked_up):
    page = visit(marked_up.report)
    assert page.inner_text("h1") == MARKUP
    assert MARKUP in page.locator("td").all_text_contents()
    assert page.evaluate("[window.ran, document.scripts.length]") == [None, 0]
    assert "found only once" in page.inner_text("#answer .doubt")
    assert page.evaluate("document.documentElement.scrollHeight") < 6000
    assert marked_up.report.stat().st_size < 2_000_000


def test_long_equations_break_and_odd_names_in_them_stay_text(visit, marked_up, tmp_path):
    run = dynspec.open(shutil.copytree(marked_up.path, tmp_path / "run"))
    total = sum(
        sympy.Symbol(f"rate_of_step_{n}") * sympy.Symbol(MARKUP if n == 0 else "x") for n in range(40)
    )
    problem = dynspec.load(run.path / "inputs/spec.yaml").symbolic
    write_report(run, replace(problem, model=Model({"x": sympy.S.One}, {"x": total})))
    page = visit(run.report)
    assert page.evaluate("[window.ran, document.scripts.length]") == [None, 0]
    assert page.locator(".equation").evaluate("each => each.scrollWidth <= each.clientWidth")
    assert "".join(MARKUP.split()) in "".join(page.text_content(".equation").split())


def test_the_report_is_written_anew_from_the_folder_alone(marked_up, tmp_path):
    folder = shutil.copytree(marked_up.path, tmp_path / "run")
    (folder / "report.html").unlink()
    assert main(["report", str(folder)]) == 0
    assert (folder / "report.html").read_bytes() == marked_up.report.read_bytes()
    assert main(["report", str(tmp_path)]) == 2


def test_a_report_uses_the_names_of_the_spec(write):
    write("time,u\n0,1\n2,5\n", "u.csv")
    problem = dynspec.load(
        write("""
        model: {states: {x: 0}, odes: {x: R * u - x}, inputs: {u: u.csv}}
        parameters: {R: 1}
        experiments: {pulse: {schedule: [{at: 1, set: {R: 3}, duration: 2}]}}
        """)
    ).symbolic
    assert {"R_now", "u_slope"} <= problem.model.constants.keys()
    page = repr(describe(problem))
    assert "R as given" in page and not any(name in page for name in ("now", "level", "slope", "since"))
    first = as_written(problem).experiments["pulse"].periods[0].changes["u"]
    assert float(first.subs(TIME, 1.5)) == 4

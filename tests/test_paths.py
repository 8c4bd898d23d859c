"""Specs as Windows editors save them, and paths with spaces and accents."""

import shutil
import unicodedata
import zipfile

import pytest

import dynspec
from dynspec.cli import main

SPEC = """\
description: “Fast” decay – 5 µM
extends: parts\\base.yaml
experiments:
  Müller:
data: parts\\Données 1.CSV
"""
BASE = "model: {states: {x: 1}, odes: {x: -k*x}}\nparameters: {k: 1}\n"


def decomposed(text):
    return unicodedata.normalize("NFD", text)


@pytest.fixture
def spec(write):
    write(BASE, "Zoë's runs (2)/parts/base.yaml")
    write("experiment,time,x\nMüller,1,0.5", "Zoë's runs (2)/parts/" + decomposed("Données 1.csv"))
    return write(SPEC + "tasks: [simulate]", "Zoë's runs (2)/modèle 1.yaml")


@pytest.mark.parametrize(
    "content",
    [
        *(SPEC.replace("\n", "\r\n").encode(each) for each in ("utf-8-sig", "utf-16", "cp1252")),
        decomposed(SPEC).encode(),
        SPEC.replace(": ", ":\xa0").replace("  ", "\xa0\xa0").encode(),
        SPEC.replace(": ", ":\t").encode(),
    ],
    ids=["bom", "utf-16", "cp1252", "nfd", "no-break", "tabs"],
)
def test_a_spec_from_any_editor(spec, content):
    spec.write_bytes(content)
    data = dynspec.load(spec).symbolic.measurements
    assert (data.experiment.tolist(), data.value.tolist()) == (["Müller"], [0.5])


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("solver:\n\trtol: 1e-6", "indented with a tab"),
        ("observables: {y: {formula: x, noise: “student(1, 4)”}}", "curly quotes"),
        ('data: "C:\\Users\\me\\d.csv"', "Use single quotes"),
        ('data: "parts\\new.csv"', "Use single quotes"),
    ],
)
def test_what_yaml_forbids_is_named(write, line, cause):
    with pytest.raises(dynspec.SpecError, match=cause):
        dynspec.load(write(BASE + line))


def test_paths_survive_a_run_its_archive_and_a_trip_through_macos(spec, tmp_path):
    run, archive, exported = (tmp_path / name for name in ("résultat 1", "étude 1.omex", "für Jörg"))
    assert main(["run", str(spec), "--out", str(run)]) == 0
    assert main(["export", str(spec), "--to", "petab", "--out", str(exported)]) == 0
    assert main(["pack", str(run), "--out", str(archive)]) == 0
    shutil.rmtree(spec.parent)
    with zipfile.ZipFile(archive) as old, zipfile.ZipFile(repacked := tmp_path / "mac.omex", "w") as new:
        for name in old.namelist():
            new.writestr(decomposed(name), old.read(name))
    assert main(["reproduce", str(repacked), "--out", str(tmp_path / "à nouveau")]) == 0
    for path in (archive, repacked, *exported.glob("*.yaml")):
        assert dynspec.load(path).symbolic.measurements.value.tolist() == [0.5]

import gc
import hashlib
import json
import math
import shutil
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import pytest
from running import DATA, SPEC, THEN_SIMULATE, numbers, study

import dynspec
from dynspec.cli import main
from dynspec.formats.values import read_values
from dynspec.runs.packing import pack
from dynspec.runs.reproduction import reproduce

SIMULATION = SPEC.replace("  - fit: {starts: 6}\n", THEN_SIMULATE)
MANIFEST = """<omexManifest xmlns="http://identifiers.org/combine.specifications/omex-manifest">
<content location="./b.xml" format="http://identifiers.org/combine.specifications/sbml" master="true"/>
</omexManifest>"""


@pytest.fixture(scope="module")
def packed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("packed")
    spec = study(folder, SPEC + THEN_SIMULATE)
    run = dynspec.run(spec, out=folder / "run", seed=3, overrides={"tasks.fit.starts": 4})
    assert main(["pack", str(run.path)]) == 0
    return run, folder / "run.omex"


def members(path):
    with zipfile.ZipFile(path) as opened:
        return {name: opened.read(name) for name in opened.namelist()}


def zipped(path, contents, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", method) as opened:
        for name, content in contents.items():
            opened.writestr(name, content)
    return path


def nllh(path):
    objective = dynspec.load(path).objective()
    return objective.value(objective.nominal)


def test_the_manifest_lists_spec_data_results_sbml_and_petab(packed):
    contents = members(packed[1])
    entries = [each.attrib for each in ElementTree.fromstring(contents["manifest.xml"])]
    assert {each["location"] for each in entries} == {".", *(f"./{name}" for name in contents)}
    assert [each["location"] for each in entries if each.get("master") == "true"] == ["./inputs/spec.yaml"]
    assert {"sbml", "petab"} <= {each["format"].rpartition("/")[2] for each in entries}
    assert {"inputs/data.csv", "result.json", "report.html", "tasks/fit/parameters.csv"} <= contents.keys()
    assert not any(name.startswith("checkpoints") for name in contents)


def test_an_archive_is_not_overwritten_unasked(packed):
    with pytest.raises(dynspec.SpecError, match="exists"):
        pack(packed[0].path)


def test_an_archive_reproduces_in_another_folder(packed, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    shutil.copy(packed[1], "sent.omex")
    assert main(["reproduce", "sent.omex"]) == 0
    assert "every number is identical" in capsys.readouterr().out
    assert numbers(dynspec.open("runs/decay")) == numbers(packed[0])


@pytest.mark.parametrize("name", ["inputs/data.csv", "tasks/fit/parameters.csv", "result.json"])
def test_a_changed_file_is_named_before_anything_runs(packed, tmp_path, name):
    contents = members(packed[1])
    with pytest.raises(dynspec.SpecError, match=f"'{name}' has changed"):
        reproduce(
            zipped(tmp_path / "a.omex", contents | {name: contents[name] + b"\n"}), out=tmp_path / "again"
        )
    assert not (tmp_path / "again").exists()


def test_reproduce_says_what_differs(packed, tmp_path, capsys):
    contents, table = members(packed[1]), "tasks/fit/parameters.csv"
    result, record = json.loads(contents["result.json"]), json.loads(contents["run.json"])
    result["tasks"][0]["nllh"] *= 1.001
    result["tasks"][0]["chi2"] *= 1 + 1e-9
    contents["result.json"] = json.dumps(result).encode()
    contents[table] = contents[table].replace(b"k,0.", b"k,1.")
    record["outputs"] = {name: hashlib.sha256(contents[name]).hexdigest() for name in record["outputs"]}
    record["attempts"][0]["versions"]["numpy"] = "1.0"
    path = zipped(tmp_path / "a.omex", contents | {"run.json": json.dumps(record)})
    assert main(["reproduce", str(path), "--out", str(tmp_path / "again")]) == 1
    said = capsys.readouterr().out.partition("Not reproduced")[2]
    assert all(
        words in said for words in ("fit.nllh was", "'estimate' differs in 1 of 2 rows", "numpy was 1.0")
    )
    assert "chi2" not in said


@pytest.mark.parametrize("named", ["../data/data.csv", "../specs/../data/data.csv", "absolute", "link.csv"])
def test_files_named_in_any_way_travel_with_the_run(tmp_path, named):
    home = tmp_path / "home"
    data = study(home / "data").with_name("data.csv")
    spec = study(
        home / "specs", SIMULATION.replace("data.csv", str(data) if named == "absolute" else named), ""
    )
    spec.with_name("link.csv").symlink_to(data)
    run = dynspec.run(spec, out=tmp_path / "run")
    expected = nllh(spec)
    shutil.rmtree(home)
    path = pack(shutil.move(run.path, tmp_path / "moved")).path
    assert nllh(path) == expected
    again = reproduce(path, out=tmp_path / "again")
    assert again.identical
    assert main(["report", str(again.run.path)]) == 0


def test_the_run_of_an_archive_reproduces_too(packed, tmp_path):
    run = dynspec.run(packed[1], out=tmp_path / "run", overrides={"tasks": "[simulate]"})
    assert reproduce(pack(run.path).path, out=tmp_path / "again").identical


def test_what_a_standard_cannot_express_is_left_out_and_said(tmp_path, capsys):
    counts = SIMULATION.replace('"normal(0.5)"', "poisson")
    run = dynspec.run(study(tmp_path, counts, "time,y\n1,5\n"), out=tmp_path / "run")
    assert main(["pack", str(run.path)]) == 0
    assert "no PEtab version" in capsys.readouterr().err
    assert [name for name in members(tmp_path / "run.omex") if name.startswith("export")] == [
        "export/model.xml"
    ]


def test_the_petab_problem_in_a_foreign_archive_is_loaded(packed, tmp_path):
    exported = {name: content for name, content in members(packed[1]).items() if name.startswith("export/")}
    path = zipped(tmp_path / "foreign.omex", exported)
    assert nllh(path) == pytest.approx(nllh(packed[1]), rel=1e-6)
    with pytest.raises(dynspec.SpecError, match="not written by `dynspec pack`"):
        reproduce(path)


def test_a_published_problem_loads_from_an_archive(corpora, tmp_path):
    files = (corpora / "petab-benchmarks/Boehm_JProteomeRes2014").iterdir()
    path = zipped(tmp_path / "boehm.omex", {f"boehm/{file.name}": file.read_bytes() for file in files})
    assert nllh(path) == pytest.approx(138.222, abs=0.005)


def test_among_several_sbml_models_the_master_is_loaded(packed, tmp_path, caplog):
    model = members(packed[1])["export/model.xml"]
    contents = {"a.xml": b"<sbml >broken", "b.xml": model, "simulation.xml": b"<sedML/>"}
    with pytest.raises(dynspec.SpecError, match=r"several SBML models.*a.xml, b.xml"):
        dynspec.load(zipped(tmp_path / "a.omex", contents))
    problem = dynspec.load(zipped(tmp_path / "a.omex", contents | {"manifest.xml": MANIFEST}))
    frame = problem.simulate([0, 2], ["x"], {"k": 0.5, "x0": 1})
    assert frame["x"][1] == pytest.approx(math.exp(-1))
    assert "SED-ML" in caplog.text


@pytest.mark.parametrize("name", ["../escaped.txt", "a/../../escaped.txt", "..\\escaped.txt", "absolute"])
def test_an_archive_cannot_write_outside_its_folder(packed, tmp_path, monkeypatch, name):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    name = str(tmp_path / "escaped.txt") if name == "absolute" else name
    with pytest.raises(dynspec.SpecError, match="would lie outside it"):
        reproduce(zipped(tmp_path / "a.omex", members(packed[1]) | {name: "x"}), out=tmp_path / "again")
    assert [path.name for path in tmp_path.iterdir()] == ["a.omex"]


def test_an_archive_cannot_read_outside_itself(tmp_path):
    (tmp_path / "data.csv").write_text(DATA)
    for named in ("../data.csv", str(tmp_path / "data.csv")):
        with pytest.raises(dynspec.SpecError, match="holds no file"):
            dynspec.load(
                zipped(tmp_path / "a.omex", {"spec.yaml": "dynspec: 1\n" + SPEC.replace("data.csv", named)})
            )


def test_an_archive_cannot_expand_past_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr("dynspec.problem.limits.ARCHIVE_BYTES", 1 << 20)
    with pytest.raises(dynspec.SpecError, match="expands to more than"):
        reproduce(zipped(tmp_path / "a.omex", {"a": bytes(600_000), "b": bytes(600_000)}))
    with pytest.raises(dynspec.SpecError, match="unusual way"):
        reproduce(zipped(tmp_path / "a.omex", {"a": "x"}, zipfile.ZIP_BZIP2))


def test_a_cut_or_empty_archive_is_refused_in_words(packed, tmp_path):
    (tmp_path / "cut.omex").write_bytes(packed[1].read_bytes()[:5000])
    with pytest.raises(dynspec.SpecError, match="cannot unpack"):
        dynspec.load(tmp_path / "cut.omex")
    with pytest.raises(dynspec.SpecError, match="holds no PEtab problem and no SBML model"):
        dynspec.load(zipped(tmp_path / "empty.omex", {"notes.txt": "x"}))


def test_an_archive_of_format_1_still_opens(tmp_path):
    """Stored as it was written, from synthetic data. Never write it anew: add one for each new format."""
    stored = Path(__file__).parent / "stored" / "format-1.omex"
    shutil.unpack_archive(stored, tmp_path / "run", "zip")
    run = dynspec.open(tmp_path / "run")
    estimates = run["fit"].tables["parameters"].set_index("parameter")["estimate"]
    assert (run.status, dict(estimates)) == ("complete", run["fit"].parameters)
    objective = dynspec.load(
        stored, {f"parameters.{name}.value": x for name, x in estimates.items()}
    ).objective()
    assert objective.value(objective.nominal) == pytest.approx(run["fit"].nllh, rel=1e-6)
    assert main(["pack", str(run.path)]) == main(["report", str(run.path)]) == 0


def test_an_archive_opens_like_its_folder(packed):
    run, path = packed
    assert numbers(dynspec.open(path)) == numbers(run)
    fit, report = dynspec.open(path)["fit"], dynspec.open(path).report  # they outlive their runs
    gc.collect()
    assert fit.tables["parameters"].equals(run["fit"].tables["parameters"]) and report.is_file()


def test_a_task_prints_as_its_answer(packed):
    fit = packed[0]["fit"]
    assert fit.answer[0] in repr(fit) and "nllh" in repr(fit) and "tasks/fit" not in repr(fit)


@pytest.mark.parametrize("command", ["report", "pack"])
def test_a_command_for_folders_says_what_to_do_with_an_archive(packed, command, capsys):
    assert main([command, str(packed[1])]) == 2
    assert "Unzip it" in capsys.readouterr().err


def test_values_come_from_a_run_folder_or_its_archive(packed, tmp_path):
    run, path = packed
    problem = dynspec.load(path).symbolic
    assert read_values(path, problem) == read_values(run.path, problem) == run["fit"].parameters
    with pytest.raises(dynspec.SpecError, match="holds no results"):
        read_values(zipped(tmp_path / "other.omex", {"a.txt": ""}), problem)


def test_the_sampler_is_among_the_recorded_versions(packed):
    assert {"nutpie", "pyabc"} <= packed[0].provenance.attempts[0].versions.keys()


def test_sbml_is_not_called_missing_where_petab_holds_it(tmp_path):
    data = "experiment,time,y\na,1,5\nb,1,6\n"
    made = pack(dynspec.run(study(tmp_path, SIMULATION, data), out=tmp_path / "run").path)
    assert not made.left_out
    assert [name for name in members(made.path) if name.startswith("export") and name.endswith(".xml")] == [
        "export/petab/decay_model.xml"
    ]

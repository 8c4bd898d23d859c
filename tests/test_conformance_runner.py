"""`python -m conformance` runs what it can, and says what it cannot."""

import subprocess
import sys

from conformance import __main__ as runner
from conformance import exports, fields


def test_only_the_suites_of_absent_corpora_are_skipped(tmp_path, monkeypatch, capsys):
    (tmp_path / "sbml-suite").mkdir()
    monkeypatch.setenv("DYNSPEC_CORPORA", str(tmp_path))
    monkeypatch.setattr(sys, "argv", ["conformance", "petab_suite", "sbml", "emt", "coverage"])
    started = []

    def run(command, check):
        started.append(command[-1])
        return subprocess.CompletedProcess(command, command[-1] == "conformance.coverage")

    monkeypatch.setattr(subprocess, "run", run)
    assert runner.main() == 1
    assert started == ["conformance.sbml", "conformance.coverage"]
    assert "for lack of corpora: petab_suite, emt\n\nFailed: coverage" in capsys.readouterr().out


def test_a_suite_skips_its_part_whose_corpus_is_absent(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("DYNSPEC_CORPORA", str(tmp_path))
    assert fields.cortex(tmp_path, "cma-es")
    assert exports.main(["sbml-suite"]) == 1  # nothing was checked
    printed = capsys.readouterr().out
    assert "Skipped cortex" in printed and "Skipped sbml-suite" in printed

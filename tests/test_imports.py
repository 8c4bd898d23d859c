"""No command waits for a heavy library that it does not need."""

import json
import subprocess
import sys

# Of these, a step may load only what it and the steps before it name.
HEAVY = {
    "numpy", "sympy", "pydantic", "numba", "libsbml", "pandas", "matplotlib", "rich", "scipy.special",
    "scipy.sparse", "scipy.linalg", "scipy.optimize", "scipy.stats", "sklearn", "pypesto", "pyabc", "pysindy",
    "arviz", "xarray", "torch", "amici", "distributed", "scanpy",
}  # fmt: skip
SAMPLE = "{sample: {chains: 2, draws: 20, warmup: 20, max_rounds: 1}}"
RUN = ["run", "influenza.yaml", "--workers", "1", "--set"]
STEPS = [
    (["--help"], set()),
    (["new"], set()),
    (["validate", "influenza.yaml"], {"numpy", "sympy", "pydantic"}),
    (["export", "influenza.yaml", "--to", "sbml", "--out", "model.xml"], {"libsbml"}),
    (["validate", "model.xml"], set()),
    (["evaluate", "influenza.yaml", "--gradient"], {"numba"}),
    (["simulate", "influenza.yaml"], {"pandas"}),
    ([*RUN, "tasks=[fit]"], {"matplotlib", "rich"}),
    ([*RUN, f"tasks=[{SAMPLE}]"], {"scipy.special", "scipy.linalg", "scipy.optimize", "scipy.sparse"}),
]
SCRIPT = """
import json, sys
from dynspec.cli import main

loaded = []
for words in json.loads(sys.argv[1]):
    if words[0] == "run":
        import dynspec.runs.writer
        dynspec.runs.writer.figure_files = lambda plot: {"svg": b""}
    assert main(words) == 0
    loaded.append(list(sys.modules))
print(json.dumps(loaded))
"""


def test_each_command_loads_only_what_it_needs(tmp_path):
    def steps():
        command = [sys.executable, "-c", SCRIPT, json.dumps([words for words, _ in STEPS])]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)

    done = steps()
    if "Compiling" in done.stderr:  # numba's compiler loads parts of SciPy
        (tmp_path / "influenza.yaml").unlink()
        (tmp_path / "model.xml").unlink()
        done = steps()
    allowed = set()
    for (words, needs), loaded in zip(STEPS, json.loads(done.stdout.splitlines()[-1]), strict=True):
        allowed |= needs
        assert HEAVY.intersection(loaded) <= allowed, words
    assert {"numba", "pandas", "matplotlib"} <= set(loaded)

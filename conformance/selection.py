"""Over repeated synthetic data: how often `select` finds the generating model, and `predict` covers the truth.

The data come from a matrix exponential, and not from dynspec. Give a number to change the count of data sets.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import scipy.linalg
import scipy.stats

from dynspec.methods.base import Context
from dynspec.methods.predict import task as predict
from dynspec.methods.select import task as select
from dynspec.methods.shared.criteria import CRITERIA
from dynspec.methods.shared.variants import Variant
from dynspec.runs.executor import TaskExecutor
from dynspec.runs.progress import Reporter
from dynspec.runs.tasks import load_with_tasks
from dynspec.runs.workers.local import LocalWorkers

SPEC = Path(__file__).parent.parent / "specs" / "metabolites.yaml"
RATES, SD = np.array([[-0.6, 0, 0], [0.6, -0.3, 0], [0, 0.3, -0.15]]), 0.02
TIMES, LATER = (0.5, 1, 1.5, 2, 3, 4, 5, 6, 8, 10, 12, 15, 18, 24), 30
TASKS = (
    "[{select: {terms: [excretion, shortcut, reversal, efflux], criterion: BIC, fit: {starts: 5}}},"
    f"{{predict: {{source: approximation, variables: [conjugate], times: [{LATER}]}}}}]"
)
# Each of the three absent terms may fit the noise by chance, which a lighter penalty allows more often.
LEAST_RECOVERY = {"AIC": 0.6, "AICc": 0.7, "BIC": 0.85}


def truth(time):
    return scipy.linalg.expm(RATES * time)[:, 0]


def trial(seed, folder):
    generator = np.random.default_rng(seed)
    rows = [(time, *(truth(time) + generator.normal(0, SD, 3))) for time in TIMES]
    np.savetxt(folder / "data.csv", rows, delimiter=",", header="time,drug,metabolite,conjugate", comments="")
    study, tasks = load_with_tasks(SPEC, {"data": str(folder / "data.csv"), "tasks": TASKS})

    def context(problem, name):
        return Context(problem, TaskExecutor(LocalWorkers(1, 1, print), seed, name, None, Reporter()), {})

    table = select.run(tasks[0].options, context(study.problem, "select")).tables["models"]
    found = {name: table["model"][table[name].idxmin()] == "excretion" for name in CRITERIA}
    generating = Variant(fix={"K": 1, **dict.fromkeys(("k_shortcut", "k_reverse", "V"), 0)})
    last = predict.run(tasks[1].options, context(generating.problem(study.problem), "predict")).fields["last"]
    band, value = last["default"]["conjugate"], truth(LATER)[2]
    new = value + generator.normal(0, SD)
    return found | {
        "the value": band["band"][0] <= value <= band["band"][1],
        "a new measurement": band["measured"][0] <= new <= band["measured"][1],
    }


def main(count):
    with tempfile.TemporaryDirectory() as folder:
        trials = [trial(seed, Path(folder)) for seed in range(count)]
    print("| Check | Data sets | Expected | |\n|---|---|---|---|")
    failures = 0
    for name in trials[0]:
        hits, share = sum(each[name] for each in trials), LEAST_RECOVERY.get(name, 0.95)
        side = "less" if name in CRITERIA else "two-sided"
        passed = scipy.stats.binomtest(hits, count, share, alternative=side).pvalue > 0.01
        check = f"{name} finds the generating model" if name in CRITERIA else f"the 95% band holds {name}"
        print(f"| {check} | {hits} of {count} | {share:.0%} | {'passed' if passed else 'FAILED'} |")
        failures += not passed
    return failures


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 200))

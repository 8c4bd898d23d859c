"""Run a chain of cells in a folder from which it can be resumed, and describe each cell."""

import json

from conformance.cell_populations import SPECS
from dynspec.runs import runner
from dynspec.runs.progress import Reporter
from dynspec.runs.settings import Settings
from dynspec.runs.tasks import load_with_tasks

ACCEPTANCE = 0.95
HEADER = (
    "| Cell | CPU s | Gradients | Smallest ESS | Largest R-hat | Divergences | Converged | Error |\n"
    + "|---" * 8
    + "|"
)


class Listener(Reporter):
    def task_finished(self, name, outcome, seconds):
        self.outcome = outcome


def run_calcium(folder, options, **sections):
    """The chain, and the problem. It is specs/calcium_thesis.yaml, with other `sections` and task options."""
    folder.mkdir(parents=True, exist_ok=True)
    spec, listener = folder / "spec.yaml", Listener()
    tasks = [
        {"cell_chain": {"initial": "Ca", "side_by_side": 1, "predict": 0, "acceptance": ACCEPTANCE} | options}
    ]
    spec.write_text(json.dumps({"extends": str(SPECS / "calcium_thesis.yaml"), "tasks": tasks} | sections))
    study, checked = load_with_tasks(spec)
    runner.run_study(study, checked, Settings(folder / "run", {}, None, None, 1, None, resume=True), listener)
    return listener.outcome.state, study.problem


def smallest_ess(cell):
    return min(cell.marginals("ess"), default=0.0)


def row(cell):
    record = cell.record
    return (
        f"| {cell.name} | {record['seconds']:.1f} | {record['evaluations']:,} | {smallest_ess(cell):.0f} "
        f"| {max(cell.marginals('rhat'), default=float('nan')):.3f} | {record['divergences']} "
        f"| {'yes' if record['converged'] else 'no'} | {record['error']:.3g} |"
    )

"""What result.json says about a `simulate`."""

from dynspec.formats.sections import Described


class SimulateResult(Described):
    variables: list[str]
    """The columns of the table of trajectories."""
    experiments: list[str]
    """The experiments that were simulated."""
    parameter_sets: int
    """How many combinations of parameter values were simulated: 1 without a scan."""
    trajectories: int = 1
    """How many were simulated for each of those and each experiment: 1 for a deterministic model."""
    synthetic_measurements: int
    """How many synthetic measurements were drawn."""

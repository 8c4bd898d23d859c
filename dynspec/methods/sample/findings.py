"""What the draws mean, in plain words."""

from collections.abc import Iterator, Mapping

import numpy as np

from dynspec.methods.sample.rounds import Sampling
from dynspec.methods.shared.wording import MOST_NAMED, counted, medians
from dynspec.problem.errors import listing

_LIKE_THE_PRIOR = 0.1  # the largest gap between two distribution functions that look alike
_SHARES = np.arange(0.05, 1, 0.05)
_NAMES = {
    "nuts": "NUTS",
    "adaptive-metropolis": "adaptive Metropolis",
    "parallel-tempering": "parallel tempering",
}
_REMEDIES = {
    "max_rounds": "Raise 'max_rounds' and run again with --resume to go on.",
    "max_seconds": "Raise 'max_seconds' and run again with --resume to go on.",
    "size": "More draws would take too much memory. Narrower priors help, as does 'thin' for a Metropolis sampler.",
    "divergences": (
        "Smaller steps did not end the divergences: the posterior has a funnel, a sharp bend or an edge, at the "
        "red points among the pairs. Narrow the priors there, or estimate other combinations of those parameters."
    ),
}


def answer(sampling: Sampling, summary: Mapping[str, Mapping[str, float]]) -> list[str]:
    convergence, (chains, length, _) = sampling.convergence, sampling.draws.values.shape
    made = f"{chains} chains of {length:,} draws by {_NAMES[sampling.rounds[-1].sampler]}"
    if convergence.faults:
        return [f"NOT CONVERGED: {made} do not describe the posterior. Do not rely on the numbers below."]
    sentences = [
        f"{made} have converged: the largest R-hat is {convergence.rhat.max():.3f}, and the smallest "
        f"effective sample size, of bulk and tails, is {int(convergence.smallest_ess):,}."
    ]
    if convergence.divergences:
        sentences[0] += f" {convergence.divergences} of the trajectories diverged, which is within the limit."
    if len(summary) <= MOST_NAMED:
        sentences.append(f"Medians, with 90% intervals: {medians(summary)}.")
    return sentences


def doubts(sampling: Sampling) -> Iterator[str]:
    convergence, last = sampling.convergence, sampling.rounds[-1]
    if convergence.faults:
        rounds = counted(len(sampling.rounds), "round")
        remedy = _REMEDIES[sampling.stopped]
        if convergence.is_split and last.sampler != "parallel-tempering":
            remedy = "They do not cross between the posterior's modes. Use 'sampler: parallel-tempering'."
        yield f"After {rounds} the chains have not converged: {'; '.join(convergence.faults)}. {remedy}"
    if failed := [chain for chain in sampling.chains if chain.failures]:
        yield (
            f"The model could not be solved at {sum(chain.failures for chain in failed):,} proposed points, "
            f"which count as impossible. At one of them, {failed[0].reason.rstrip('.') or 'the solver failed'}."
        )
    if convergence.faults:
        return
    if last.sampler != "nuts" and len(last.modes) > 1:
        shares = listing([f"{share:.0%}" for share in convergence.visits.mean(axis=0)], 6)
        yield (
            f"The posterior has {len(last.modes)} modes, which hold {shares} of the draws. "
            "A mean or a median may lie between them."
        )
    below = (sampling.draws.pooled <= each for each in last.posterior.prior_quantiles(_SHARES))
    gaps = np.abs(np.array([each.mean(axis=0) for each in below]) - _SHARES[:, None]).max(axis=0)
    if names := [name for name, gap in zip(convergence.names, gaps, strict=True) if gap < _LIKE_THE_PRIOR]:
        yield f"The data say next to nothing about {listing(names)}: the posterior there is the prior."


def choices(sampling: Sampling) -> dict[str, str]:
    first, last = sampling.rounds[0], sampling.rounds[-1]
    found = {name: str(choice) for name, choice in last.posterior.objective.choices.items()}
    reason = "as asked" if first.options.sampler != "auto" else "gradients make it the fastest within a mode"
    if last.sampler != first.sampler:
        reason = "NUTS stayed in separate modes"
    found["sampler"] = f"{last.sampler} ({reason})"
    if last.sampler != "nuts":
        del found["gradient"], found["method"]
    elif last.acceptance != first.acceptance:
        found["acceptance"] = f"{last.acceptance:.3g} (trajectories diverged at {first.acceptance:g})"
    return found

"""The `abc` task: choose the method, run the generations, and judge the last of them."""

from dataclasses import replace

import pandas

from dynspec.methods.abc import figures, findings, tables
from dynspec.methods.abc.budget import Budget
from dynspec.methods.abc.checks import predictive_check
from dynspec.methods.abc.inference import Inference
from dynspec.methods.abc.models import Models
from dynspec.methods.abc.options import AbcOptions
from dynspec.methods.abc.result import AbcResult
from dynspec.methods.abc.smc import infer
from dynspec.methods.base import Context, Outcome
from dynspec.methods.fields.statistics import with_features
from dynspec.methods.posterior.figures import posterior_plots
from dynspec.methods.posterior.summary import summarise, summary_table
from dynspec.methods.shared.splits import training
from dynspec.problem.rewriting import without_implied_noise


def run(options: AbcOptions, context: Context) -> Outcome:
    if context.problem.movies:
        context = replace(context, problem=with_features(context.problem))
    variants = context.prepared or {}
    problems = {name: each.problem(context.problem) for name, each in variants.items()}
    problems = problems or {context.problem.name: context.problem}
    method, reason = options.method_for(list(problems.values()))
    compared = {
        name: each if method == "exact" else without_implied_noise(each) for name, each in problems.items()
    }
    budget = Budget(options, method)
    models = Models(compared, options.summaries, training(context.problem).measurements)
    found = infer(models, options, method, budget, context.executor)

    check = None if found.is_tempered else predictive_check(found, budget, context.executor)
    simulations = budget.spent + (check.simulations if check else 0)
    failed = sum(each.failed for each in found.attempts) + (check.failed if check else 0)
    check = check if check and check.is_usable else None
    best, draws = models.names[found.best], found.draws(found.best)
    shown: dict[str, pandas.DataFrame] = {}
    if not found.is_tempered:
        shown |= {"variants": tables.variants(found)} if variants else {}
        shown |= {"posterior": summary_table(summarise(draws))} if draws else {}
    shown |= {"generations": tables.generations(found), "compared": tables.compared(found)}
    return Outcome(
        fields=_result(found, simulations, failed).model_dump(),
        answer=findings.answer(found, simulations, failed, check),
        doubts=list(findings.doubts(found, options, check)),
        tables=shown | ({"predictive_check": check.table()} if check else {}),
        plots=(posterior_plots(draws, problems[best].parameters) if draws else {})
        | figures.plots(found, check),
        choices={"method": f"{method} ({reason})"}
        | ({} if method == "exact" else {"distance": _distance(options)}),
        problem=problems[best] if variants and not found.is_tempered else None,
        draws=draws,
        files={"history.db": found.history},
        state=found,
    )


def _distance(options: AbcOptions) -> str:
    what = "the summaries" if options.summaries else "the data"
    if learn := options.learn:
        regression = f"a {learn.model} regression"
        what = f"{what}, weighted by {regression}" if learn.use == "weights" else f"{regression} on {what}"
    return f"L{options.norm} on {what} (scale: {options.scale})"


def _result(found: Inference, simulations: int, failed: int) -> AbcResult:
    posteriors = [
        summarise(draws) if (draws := found.draws(model)) else {} if probability else None
        for model, probability in enumerate(found.probabilities)
    ]
    variants = {
        name: {"probability": probability, "standard_error": error, "posterior": posterior}
        for name, probability, error, posterior in zip(
            found.models.names, found.probabilities, found.standard_errors, posteriors, strict=True
        )
    }
    is_ranked = found.has_variants and not found.is_tempered
    return AbcResult.model_validate(
        {
            "method": found.method,
            "posterior": None if found.is_tempered else posteriors[found.best],
            "simulations": simulations,
            "failed": failed,
            "generations": len(found.generations),
            "stopped": found.stopped,
            "temperature": found.last.level if found.method == "exact" else None,
            "threshold": None if found.method == "exact" else found.last.level,
            "best": found.models.names[found.best] if is_ranked else None,
            "variants": variants if is_ranked else None,
        }
    )

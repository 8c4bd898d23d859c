"""What a spec may say about `select`."""

from dataclasses import replace
from typing import Annotated, Any, Literal

from pydantic import Field

from dynspec.formats.sections import Number, shorthand
from dynspec.methods.base import Flaws
from dynspec.methods.fit.options import FitOptions
from dynspec.methods.fit.options import flaws as fit_flaws
from dynspec.methods.select.terms import Off, term_flaws, usual_terms
from dynspec.methods.shared.criteria import Criterion
from dynspec.methods.shared.options import OR_LISTED, Options
from dynspec.methods.shared.variants import Restriction, Variants
from dynspec.problem import Parameter, Problem

Strategy = Literal["auto", "exhaustive", "forward", "backward", "both", "lateral"]


class TermSpec(Restriction):
    """What switches a term off."""

    value: Number | None = None
    """The value of the parameter that has the term's name."""


def _spelled_out(off: Any) -> Any:
    return {} if off is None else {"value": off} if isinstance(off, str | int | float) else off


Terms = Annotated[
    dict[str, Annotated[TermSpec, shorthand(_spelled_out, {"type": ["string", "number", "null"]})]],
    OR_LISTED,
]


class SelectOptions(Options):
    """Fit rival models, and keep the one that an information criterion prefers."""

    terms: Terms | None = Field(default=None, min_length=1)
    """Reactions and parameters that can be switched off. By default, all that scale with an estimate."""
    variants: Variants | None = Field(default=None, min_length=1)
    """The models to compare, by name. Each changes this spec, or names another."""
    petab_select: str | None = None
    """A PEtab Select problem, in place of `terms` and `variants`."""
    criterion: Criterion | None = None
    """By default AICc, or that of the PEtab Select problem."""
    search: Strategy = "auto"
    """Which combinations of terms are fitted. `auto` fits all of a few, and otherwise steps both ways."""
    max_models: int = Field(default=1000, ge=2, le=100_000)
    """The most models to fit."""
    fit: FitOptions = Field(default_factory=FitOptions)
    """How each model is fitted. Priors never count, as the criteria need the greatest likelihood."""

    @property
    def stated_terms(self) -> dict[str, Off]:
        return {
            name: Off(({} if each.value is None else {name: each.value}) | each.fix, tuple(each.without))
            for name, each in (self.terms or {}).items()
        }

    def terms_of(self, problem: Problem) -> dict[str, Off]:
        return self.stated_terms if self.terms or self.variants else usual_terms(problem)


def flaws(options: SelectOptions, problem: Problem) -> Flaws:
    """What concerns other files than the spec is checked as they are read."""
    # A model without parameters needs no fit, and can still be compared.
    fittable = problem if problem.estimated else replace(problem, parameters={"": Parameter(0.0, True)})
    for keys, message, remedy in fit_flaws(options.fit, fittable):
        yield ("fit", *keys) if keys else (), message, remedy
    if problem.model.dynamics != "ode":
        remedy = "Compare its 'variants' with the task 'abc'."
        yield (), f"a model with '{problem.model.dynamics}' dynamics has no likelihood to compare", remedy
    if "priors" in options.fit.model_fields_set and options.fit.priors:
        remedy = "Remove it. A 'fit' or 'sample' after 'select' does count the priors."
        yield ("fit", "priors"), "the criteria compare likelihoods, without priors", remedy
    if options.petab_select is not None:
        for key in (key for key in ("terms", "variants") if getattr(options, key)):
            yield (key,), f"'{key}' cannot be combined with 'petab_select'", "Remove one of the two."
        return
    if options.search == "lateral":
        yield (
            ("search",),
            "a lateral search needs a PEtab Select predecessor",
            "Use 'both', which also swaps.",
        )
    if options.variants:
        if len(options.variants) == 1 and not options.terms:
            yield ("variants",), "there is only one model", "Add another: 'full:' alone is the spec's own."
    elif options.terms:
        yield from term_flaws(options.stated_terms, [problem])
    elif not usual_terms(problem):
        remedy = "List 'terms' or 'variants'."
        yield (), "no reaction or term scales with an estimated parameter, so there is no choice", remedy

"""A problem as a LaTeX document, for the methods section of a paper."""

import math
from collections.abc import Iterable, Iterator, Mapping

import sympy

from dynspec.formats.export.latex_math import formula, name, number, text
from dynspec.problem import Event, Experiment, Expr, Model, Observable, Parameter, Problem, Reaction
from dynspec.problem.channels import changes
from dynspec.problem.expressions import ONE

_PREAMBLE = r"""\documentclass{article}
\usepackage{amsmath,longtable}
\usepackage[margin=2.5cm]{geometry}
% One statement. A long one breaks after a sign.
\newcommand{\statement}[1]{\par\medskip{\raggedright\hangindent=3em\lineskip=4pt #1\par}}
\everymath{\displaystyle}
\begin{document}"""


def equations(problem: Problem) -> list[str]:
    """The rates of change, then the definitions: one equation each, for math mode with amsmath."""
    model = problem.model
    if model.space:
        return [*(_field(model, state) for state in model.states), *_equalities(model.definitions)]
    if model.dynamics != "ode":
        laws = map(_channel, model.reactions) if model.dynamics == "jump" else _langevin(model)
        return [*laws, *_equalities(model.definitions)]
    rates = (
        rf"\frac{{{_differential(state)}}}{{\mathrm{{d}}t}} = {formula(model.rate_of_change(state))}"
        for state in (() if model.external else model.states)
    )
    return [*rates, *_equalities(model.definitions)]


def _differential(state: str) -> str:
    """An upright name would run into the d."""
    return r"\mathrm{d}" + r"\," * name(state).startswith(r"\mathrm") + name(state)


def _field(model: Model, state: str) -> str:
    law = rf"\frac{{\partial {name(state)}}}{{\partial t}} = {formula(model.rate_of_change(state))}"
    if (amplitude := model.noise.get(state)) is None:
        return law
    factor = f"({formula(amplitude)})" if amplitude.is_Add else formula(amplitude)
    return rf"{law} + {factor}\,\xi_{{{name(state)}}}"


def _channel(reaction: Reaction) -> str:
    return rf"{_scheme(reaction)} \quad \text{{at random, with propensity}} \quad {formula(reaction.rate)}"


def _langevin(model: Model) -> Iterator[str]:
    noises: dict[str, list[str]] = {state: [] for state in model.states}
    for index, reaction in enumerate(model.reactions, 1):
        for state, change in changes(reaction).items():
            sign, size = ("-", -change) if change.could_extract_minus_sign() else ("+", change)
            factor = "" if size == 1 else formula(size) if size.is_Atom else f"({formula(size)})"
            noises[state].append(
                rf"{sign} {factor}\sqrt{{{formula(reaction.rate)}}}\,\mathrm{{d}}W_{{{index}}}"
            )
    for state, terms in noises.items():
        drift = formula(model.rate_of_change(state))
        yield " ".join([rf"{_differential(state)} = ({drift})\,\mathrm{{d}}t", *terms])


def latex_text(problem: Problem) -> str:
    model, experiments = problem.model, problem.experiments
    constants = {  # the others' own values are never used
        each: value
        for each, value in model.constants.items()
        if value != 0 or not all(each in e.periods[0].changes for e in experiments.values())
    }
    sections = {
        "Equations": _statements(f"${each}$" for each in equations(problem)),
        "Reactions": _statements(() if model.dynamics == "jump" else _reactions(model)),
        "Initial values and constants": _statements(
            f"${each}$" for each in (*_equalities(model.states, "(t_0)"), *_equalities(constants))
        ),
        "Events": _statements(map(_event, model.events)),
        "Parameters": _parameters(problem.parameters),
        "Observables": _statements(_observable(*each) for each in problem.observables.items()),
        "Experiments": _statements(
            _experiment(*each) for each in experiments.items() if [*experiments.values()] != [Experiment()]
        ),
    }
    lines = [_PREAMBLE, rf"\section*{{{text(problem.name)}}}"]
    for title, body in sections.items():
        lines += ["", rf"\subsection*{{{title}}}", *body] if body else []
    return "\n".join([*lines, "", r"\end{document}", ""])


def _statements(statements: Iterable[str]) -> list[str]:
    return [rf"\statement{{{each}}}" for each in statements]


def _equalities(formulas: Mapping[str, Expr], suffix: str = "") -> list[str]:
    return [f"{name(left)}{suffix} = {formula(right)}" for left, right in formulas.items()]


def _changes(assigned: Mapping[str, Expr]) -> str:
    listed = (rf"${name(target)} \leftarrow {formula(value)}$" for target, value in assigned.items())
    return ", ".join(listed) or "no change"


def _scheme(reaction: Reaction) -> str:
    def side(members: Mapping[str, Expr]) -> str:
        return " + ".join(formula(n * sympy.Symbol(each)) for each, n in members.items()) or r"\emptyset"

    return rf"{side(reaction.reactants)} \rightarrow {side(reaction.products)}"


def _reactions(model: Model) -> Iterator[str]:
    for each in model.reactions:
        yield f"{text(each.name)}: ${_scheme(each)}$ at the rate ${formula(each.rate)}$"


def _event(event: Event) -> str:
    assigned = {target: value * event.factors.get(target, ONE) for target, value in event.assignments.items()}
    remarks = [] if event.fires_at_start else ["not at the start"]
    if event.priority is not None:
        remarks.append(f"with priority ${formula(event.priority)}$")
    if event.delay is not None:
        remarks.append(f"after a delay of ${formula(event.delay)}$")
        remarks.append(f"with the values from {'before' if event.uses_trigger_values else 'after'} it")
    if not event.persistent:
        remarks.append("only if the condition still holds")
    how = f" ({', '.join(remarks)})" if remarks else ""
    return f"{text(event.name)}: when ${formula(event.trigger)}$ turns true{how}, {_changes(assigned)}"


def _parameters(parameters: Mapping[str, Parameter]) -> list[str]:
    def short(value: float) -> str:
        return number(float(f"{value:.6g}"))

    def row(spelled: str, each: Parameter) -> str:
        value = "" if each.estimated and math.isnan(each.value) else f"${short(each.value)}$"
        bounds = f"$[{short(each.lower)}, {short(each.upper)}]$" if each.estimated else "fixed"
        prior = ""
        if each.prior is not None:
            prior = f"{each.prior.name}$({', '.join(map(number, each.prior.arguments))})$"
            prior += "" if each.prior.of == "linear" else f" of its {each.prior.of}"
        return rf"${name(spelled)}$ & {value} & {bounds} & {prior} \\"

    head = [r"\begin{longtable}[l]{@{}llll}", r"Name & Value & Bounds & Prior \\ \hline \endhead"]
    return [*head, *(row(*each) for each in parameters.items()), r"\end{longtable}"] if parameters else []


def _observable(spelled: str, observable: Observable) -> str:
    parts = [f"${name(spelled)} = {formula(observable.formula)}$"]
    if noise := observable.noise:
        arguments = zip(noise.family.arguments, noise.arguments, strict=True)
        parts.append(f"with {noise.family.name.replace('_', ' ')} noise")
        parts += [f"${name(argument)} = {formula(value)}$" for argument, value in arguments]
    if observable.placeholders:
        given = ", ".join(f"${name(each)}$" for each in observable.placeholders)
        parts.append(f"where each measurement gives {given}")
    return ", ".join(parts)


def _experiment(spelled: str, experiment: Experiment) -> str:
    steps = [
        f"{'until steady state' if each.start == -math.inf else f'at $t = {number(each.start)}$'}, "
        + _changes(each.changes)
        for each in experiment.periods
    ]
    return rf"\textbf{{{text(spelled)}}}: {'; '.join(steps)}"

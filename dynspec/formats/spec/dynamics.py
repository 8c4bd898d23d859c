"""The `model` section."""

import re
from dataclasses import replace

import sympy

from dynspec.formats.formula import NAME, written_size
from dynspec.formats.functions import Function, user_function
from dynspec.formats.spec.schema import EventSpec, ModelSpec, ReactionSpec
from dynspec.formats.spec.source import Source
from dynspec.problem import UNKNOWN, Event, Expr, Model, Reaction, limits
from dynspec.problem.errors import suggest
from dynspec.problem.expressions import ZERO, number, power, symbol
from dynspec.problem.ordering import too_large

_SECTIONS = {"states": "state", "define": "definition", "constants": "constant", "inputs": "input"}
_ARROW = re.compile(r"<-++>|<=++>|(?<!-)-++>|(?<!=)=++>")
_PARTICIPANT = re.compile(rf"\s*+(?:(\d++\.?\d*+|\.\d++)\s*+\*?\s*+)?({NAME.pattern})\s*")
_HIGHEST_ORDER = 170  # beyond it, the number of encounters overflows in either form
_NOTHING = ("", "0", "∅")
_SIGNATURE = re.compile(rf"({NAME.pattern})\s*(?:\((.*)\))?")


def declare_model(source: Source) -> None:
    for section, kind in _SECTIONS.items():
        has_states = section != "states" or source.typed("model", "states")
        for name, node in source.typed("model", section if has_states else "odes").items():
            source.declare(name, kind, node.named_at)


def _function_sizes(source: Source, model: ModelSpec) -> dict[str, int]:
    """Of all before any is built: those on the way to one that is too large would take long themselves."""
    sizes: dict[str, int] = {}
    for key, function in model.functions.items():
        name = key.partition("(")[0].strip()
        sizes[name] = written_size(function.formula, lambda called: sizes.get(called, 0))
        if sizes[name] > limits.EXPANDED_TERMS:
            raise too_large(f"function '{name}'", source.key_at("model", "functions", key))
    return sizes


def read_functions(source: Source, model: ModelSpec) -> None:
    sizes = _function_sizes(source, model)
    functions: dict[str, Function] = dict(source.scope.functions)
    source.scope = replace(source.scope, functions=functions)
    for key, function in model.functions.items():
        signature = _SIGNATURE.fullmatch(key)
        listed = signature and signature[2]
        arguments = [each.strip() for each in listed.split(",")] if listed else function.arguments
        if not signature or not all(map(NAME.fullmatch, arguments)) or len(set(arguments)) < len(arguments):
            at, remedy = (
                source.key_at("model", "functions", key),
                "Write it as name(x, y), with distinct names.",
            )
            source.mistakes.add(f"'{key}' is not a function's name and arguments", at, remedy)
            continue
        # Stand-ins, lest an argument capture a model's name inside another function.
        slots = {name: symbol(f"{signature[1]}#{name}") for name in arguments}
        at = source.at("model", "functions", key, "formula")
        body = source.parse(function.formula, f"function '{signature[1]}'", at, source.scope_with(slots))
        built = user_function([slot.name for slot in slots.values()], body)
        functions[signature[1]] = replace(built, usage=", ".join(arguments), size=sizes[signature[1]])


def read_model(source: Source, model: ModelSpec) -> Model:
    def formulas(section: str, what: str) -> dict[str, Expr]:
        texts = getattr(model, section).items()
        return {name: source.formula(text, what.format(name), "model", section, name) for name, text in texts}

    for name in model.odes:
        _check_state(source, name, "has an equation", "model", "odes", name)
    return Model(
        states=formulas("states", "the initial value of '{}'"),
        odes={name: _equation(source, name, text) for name, text in model.odes.items()},
        reactions=tuple(r for name, spec in model.reactions.items() for r in _reactions(source, name, spec)),
        constants=formulas("constants", "the constant '{}'"),
        definitions=formulas("define", "the definition of '{}'"),
        events=tuple(_event(source, name, event) for name, event in model.events.items()),
    )


def _equation(source: Source, state: str, text: str) -> Expr:
    at, what = source.at("model", "odes", state), f"the equation of '{state}'"
    scope = source.scope_with({} if UNKNOWN.name in source.kinds else {UNKNOWN.name: UNKNOWN})
    formula = source.parse(text, what, at, scope)
    if any(part != UNKNOWN and UNKNOWN in part.free_symbols for part in sympy.Add.make_args(formula)):
        remedy = "Write 'known terms + unknown', and put any factor or sign into the library."
        source.mistakes.add(f"'unknown' can only be added, once, to {what}", at, remedy)
    return formula


def _check_state(
    source: Source, name: str, use: str, *path: str, part: tuple[int, int] | None = None
) -> None:
    kind = source.kinds.get(name)
    if kind != "state":
        states = [each for each, its_kind in source.kinds.items() if its_kind == "state"]
        remedy = "Give it an initial value under 'states'" + (
            f", instead of making it a {kind}." if kind else "."
        )
        at = source.at(*path).within(*part) if part else source.key_at(*path)
        source.mistakes.add(
            f"'{name}' {use}, but is not a state", at, remedy if kind else suggest(name, states, remedy)
        )


def _reactions(source: Source, name: str, reaction: ReactionSpec) -> list[Reaction]:
    path = ("model", "reactions", name)
    arrow = _ARROW.search(reaction.equation)
    ends = (0, arrow.start(), arrow.end(), len(reaction.equation)) if arrow else ()
    sides = [
        _side(source, name, reaction.equation, first, last)
        for first, last in zip(ends[::2], ends[1::2], strict=True)
    ]
    what = f"the rate of reaction '{name}'"
    rate = None if reaction.rate is None else source.formula(reaction.rate, what, *path, "rate")
    constants = [
        source.formula(text, what, *path, "mass_action", i)
        for i, text in enumerate(reaction.mass_action or [])
    ]
    if not arrow or sides[0] is None or sides[1] is None:
        remedy = "Write it as in 'A + 2 B -> C', or with '<->'. A side may be empty."
        source.mistakes.add(
            f"cannot read the equation of reaction '{name}'", source.at(*path, "equation"), remedy
        )
        return []
    is_reversible = arrow[0][0] == "<"
    if rate is not None:
        return [Reaction(name, sides[0], sides[1], rate, is_reversible)]
    directions = [(name, sides[0], sides[1]), (f"{name}_reverse", sides[1], sides[0])][: 1 + is_reversible]
    if len(constants) != len(directions):
        remedy = "Give one constant for '->', and [forward, backward] for '<->'."
        message = f"reaction '{name}' needs {len(directions)} constant(s), not {len(constants)}"
        source.mistakes.add(message, source.key_at(*path, "mass_action"), remedy)
    in_counts = source.spec.model is not None and source.spec.model.dynamics != "ode"
    return [
        Reaction(
            label, used, made, sympy.Mul(constant, *(_encounters(*each, in_counts) for each in used.items()))
        )
        for (label, used, made), constant in zip(directions, constants, strict=False)
    ]


def _encounters(reactant: str, order: Expr, in_counts: bool) -> Expr:
    """A molecule cannot react with itself, so in counts A^2 is A (A - 1)."""
    if not (in_counts and order.is_Integer and order <= _HIGHEST_ORDER):
        return power(symbol(reactant), order)
    return sympy.Mul(*(symbol(reactant) - taken for taken in range(int(order))))


def _side(source: Source, reaction: str, equation: str, first: int, last: int) -> dict[str, Expr] | None:
    side: dict[str, Expr] = {}
    for text in equation[first:last].split("+") if equation[first:last].strip() not in _NOTHING else ():
        found = _PARTICIPANT.fullmatch(text)
        if not found:
            return None
        path, part = ("model", "reactions", reaction, "equation"), (first + found.start(2), len(found[2]))
        _check_state(source, found[2], f"takes part in reaction '{reaction}'", *path, part=part)
        if float(found[1] or 1) > limits.STOICHIOMETRY:
            message = f"a coefficient of reaction '{reaction}' is over {limits.STOICHIOMETRY:,}"
            source.mistakes.add(message, source.at(*path), "Count that state in a larger unit.")
        side[found[2]] = side.get(found[2], ZERO) + number(float(found[1] or 1))
        first += len(text) + 1
    return side


def _event(source: Source, name: str, event: EventSpec) -> Event:
    path, what = ("model", "events", name), f"event '{name}'"

    def by_state(key: str) -> dict[str, Expr]:
        for target in getattr(event, key):
            _check_state(source, target, f"is set by {what}", *path, key, target)
        return {
            target: source.formula(text, what, *path, key, target)
            for target, text in getattr(event, key).items()
        }

    trigger = source.formula(event.when, what, *path, "when", condition=True)
    model = source.spec.model or ModelSpec()
    equations = " ".join(each.equation for each in model.reactions.values() if model.dynamics != "jump")
    moving = {*model.odes, *NAME.findall(equations)}
    if any(side.is_Symbol and side.name in moving for test in trigger.atoms(sympy.Eq) for side in test.args):
        remedy = "A state passes through a value without being seen there. Use '>=' or '<='."
        source.mistakes.add(f"{what} waits for a state to equal a value", source.at(*path, "when"), remedy)
    if re.fullmatch(r"[\d.eE+-]*\d", event.when) and not NAME.fullmatch(event.when):
        remedy = f"For a time, write 'time >= {event.when}'."
        source.mistakes.add(f"the condition of {what} is a number", source.at(*path, "when"), remedy)
    return Event(
        name,
        trigger=trigger,
        assignments=by_state("set"),
        delay=None if event.delay is None else source.formula(event.delay, what, *path, "delay"),
        priority=None if event.priority is None else source.formula(event.priority, what, *path, "priority"),
        fires_at_start=event.at_start,
        persistent=event.persistent,
        uses_trigger_values=event.values_from == "trigger",
        factors=by_state("factors"),
    )

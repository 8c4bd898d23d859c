"""The model that AMICI compiles: the protocol's dynamics between two instants, under names of our own.

Whatever stays constant between instants, such as `time > 5`, is *held*: a fixed parameter that is computed
for each stretch. AMICI only has to locate the crossings that depend on moving states.

Each input is a free parameter times a unit, so that one absolute tolerance fits all derivatives.
"""

import math
from collections import defaultdict
from collections.abc import Iterable

import symengine as se
import sympy
from symengine.lib import symengine_wrapper

from dynspec.engines.jit.equations import Equations
from dynspec.engines.jit.switches import ABOVE, FLOOR, Switch
from dynspec.engines.symbolic import CLOCK, Node, choose, variable
from dynspec.problem import Event, Expr, Model, Parameter, Reaction
from dynspec.problem.errors import bad_input
from dynspec.problem.expressions import ONE, ZERO, compare, extreme, number, piecewise, symbol

OTHER_ENGINE = "Use the JIT engine (--engine jit), which supports it."
# AMICI misses a crossing that starts on its threshold. A root of SHARPNESS * distance ± 1 never does.
SHARPNESS = 2.0**200
_SHARP, _RUNNING = symbol("sharp"), symbol("running")


class Translation:
    """AMICI's states are those of `equations`, and then the clock if it is needed.

    Its free parameters are the inputs, and one that does nothing. Its fixed ones are the inputs' units,
    the held formulas, the clock's rate, SHARPNESS, and a weight for each state in the last observable.
    """

    def __init__(self, equations: Equations, observed: Iterable[int]) -> None:
        self._equations, model = equations, equations.protocol.problem.model
        self._switches = {switch.symbol: switch for switch in equations.switches}
        self._sort_out_what_moves(model)
        self._held: dict[Node, Expr] = {}
        self._known: dict[Node, Expr] = {CLOCK: symbol("clock")}
        self._known |= {node: symbol(f"s{i}") for i, node in enumerate(equations.states)}
        inputs = equations.protocol.inputs
        self._known |= {node: symbol(f"unit{i}") * symbol(f"q{i}") for i, node in enumerate(inputs)}
        self.has_clock = self.has_roots = False
        self.state_ids = [f"s{i}" for i in range(len(equations.states))]
        reactions = self._reactions()
        events = tuple(
            self._event(index, event)
            for index, event in enumerate(model.events)
            if self._moves(equations.triggers[index])
        )
        self.held, self.observed = list(self._held), sorted(observed)
        self.observables = [symbol(self.state_ids[i]) for i in self.observed]
        weights = [f"weight{i}" for i in range(len(self.state_ids))]
        self.observables.append(sympy.Add(*map(sympy.Mul, map(symbol, weights), map(symbol, self.state_ids))))
        reacting = {name for each in reactions for name in (*each.reactants, *each.products)}
        odes = {name: ZERO for name in self.state_ids if name not in reacting}
        if self.has_clock:
            self.state_ids.append("clock")
            odes["clock"] = _RUNNING
        self.model = Model(dict.fromkeys(self.state_ids, ZERO), odes, reactions, events=events)
        self.free_ids = [*(f"q{i}" for i in range(len(inputs))), "idle"]
        self.fixed_ids = [f"unit{i}" for i in range(len(inputs))]
        self.fixed_ids += [*(each.name for each in self._held.values()), _RUNNING.name, _SHARP.name, *weights]
        self.parameters = dict.fromkeys([*self.free_ids, *self.fixed_ids], Parameter(1.0))

    def is_held(self, switch: Switch) -> bool:
        return switch.symbol not in self._moving

    def _moves(self, node: Node) -> bool:
        return not self._moving.isdisjoint(node.free_symbols)

    def _sort_out_what_moves(self, model: Model) -> None:
        equations, size = self._equations, -1
        self._moving = {
            state for state, rate in zip(equations.states, equations.rates, strict=True) if rate != 0
        }
        self._moving.add(CLOCK)
        while size < len(self._moving):
            size = len(self._moving)
            for switch in equations.switches:
                timing = set() if switch.slope is None else {CLOCK}
                if not self._moving.isdisjoint(switch.argument.free_symbols - timing):
                    self._moving.add(switch.symbol)
            for event, trigger in zip(model.events, equations.triggers, strict=True):
                if self._moves(trigger):
                    self._moving.update(map(variable, event.assignments))

    def _reactions(self) -> tuple[Reaction, ...]:
        """One for each distinct term, so that AMICI differentiates and evaluates it once."""
        effects: dict[Node, dict[str, float]] = defaultdict(dict)
        for name, rate in zip(self.state_ids, self._equations.rates, strict=True):
            for term in rate.args if rate.is_Add else () if rate == 0 else (rate,):
                scaled = term.is_Mul and term.args[0].is_Number
                flux = se.Mul(*term.args[1:]) if scaled else term
                effects[flux][name] = float(term.args[0]) if scaled else 1.0
        return tuple(
            Reaction(
                f"r{index}",
                {name: number(-size) for name, size in effect.items() if size < 0},
                {name: number(size) for name, size in effect.items() if size > 0},
                self._number(flux),
            )
            for index, (flux, effect) in enumerate(effects.items())
        )

    def _event(self, index: int, event: Event) -> Event:
        protocol = self._equations.protocol
        if not event.persistent and len(protocol.problem.model.events) > 1:
            raise bad_input(
                f"AMICI cannot cancel the non-persistent event '{event.name}'", remedy=OTHER_ENGINE
            )
        assignments = {
            self._known[variable(name)].name: self._number(
                protocol.lower(formula * event.factors.get(name, ONE))
            )
            for name, formula in event.assignments.items()
        }
        self.has_roots = True
        return Event(
            f"e{index}",
            compare(">=", self._root(self._equations.triggers[index].args[1]), ZERO),
            assignments,
            priority=None if event.priority is None else self._number(protocol.lower(event.priority)),
            fires_at_start=False,  # the instant before the stretch has seen to that
            uses_trigger_values=event.uses_trigger_values,
        )

    def _hold(self, node: Node) -> Expr:
        return self._held.setdefault(node, symbol(f"held{len(self._held)}"))

    def _number(self, node: Node) -> Expr:
        self.has_clock |= node == CLOCK
        if node not in self._known:
            self._known[node] = self._translate(node)
        return self._known[node]

    def _translate(self, node: Node) -> Expr:
        if not node.args and not node.is_Symbol:
            return node._sympy_()
        if node.is_Symbol or isinstance(node, se.floor):
            if self._moves(node):
                raise bad_input(
                    "AMICI cannot solve a model with floor, ceiling or a remainder of a moving state",
                    remedy=OTHER_ENGINE,
                )
            return self._hold(node)
        if isinstance(node, se.Piecewise):
            return self._piecewise(node.args[::2], node.args[1::2])
        if isinstance(node, symengine_wrapper.Gamma | se.loggamma):
            raise bad_input("AMICI cannot differentiate a factorial or a gamma function", remedy=OTHER_ENGINE)
        return getattr(sympy, type(node).__name__)(*map(self._number, node.args))

    def _piecewise(self, values: tuple[Node, ...], conditions: tuple[Node, ...]) -> Expr:
        if len(values) == 2 and isinstance(conditions[0], se.LessThan) and self._moves(conditions[0]):
            low, high = conditions[0].args
            for kind, sign in ((sympy.Max, 1), (sympy.Min, -1)):  # a kink needs no root
                if _distributed(high - low - sign * (values[0] - values[1])) == 0:
                    return extreme(kind, [self._number(value) for value in values])
        total, remaining = ZERO, ONE
        for value, condition in zip(values, conditions, strict=True):
            applies = self._indicator(condition)
            if value.is_Number and not math.isfinite(value):  # 0 times it would not be 0
                total += sympy.log(1 - remaining * applies)
            else:
                total += remaining * applies * self._number(value)
            remaining *= 1 - applies
            if remaining == 0:
                break
        return total

    def _indicator(self, condition: Node) -> Expr:
        """1 where the condition holds, and 0 elsewhere."""
        if condition == se.true:
            return ONE
        if not self._moves(condition):
            return self._hold(choose([(se.Integer(1), condition)], se.Integer(0)))
        if condition.is_Relational:
            self.has_roots = True
            return piecewise([(ONE, compare(">=", self._root(condition), ZERO))], ZERO)
        parts = [self._indicator(part) for part in condition.args]
        match type(condition).__name__:
            case "And":
                return sympy.Mul(*parts)
            case "Xor":
                return (1 - sympy.Mul(*(1 - 2 * part for part in parts))) / 2
            case "Or":
                return 1 - sympy.Mul(*(1 - part for part in parts))
        return 1 - parts[0]

    def _root(self, condition: Node) -> Expr:
        """Positive where the condition holds, and negative elsewhere."""
        if not self._moves(condition):
            return _SHARP**3 * (2 * self._indicator(condition) - 1)
        if condition.is_Relational:
            low, high = condition.args
            return self._comparison(low, high, isinstance(condition, se.StrictLessThan))
        parts = [self._root(part) for part in condition.args]
        match type(condition).__name__:
            case "And":
                return extreme(sympy.Min, parts)
            case "Or":
                return extreme(sympy.Max, parts)
            case "Xor":
                return -sympy.Mul(*(-part / _SHARP for part in parts))
        return -parts[0]

    def _comparison(self, low: Node, high: Node, strictly: bool) -> Expr:
        for side, sign in ((high, 1), (low, -1)):  # a switch stands in `0 < switch`, or in its negation
            switch = self._switches.get(side)
            if switch is not None and switch.kind != FLOOR:
                return sign * self._comparison(se.Integer(0), switch.argument, switch.kind == ABOVE)
        return _SHARP * self._number(high - low) + (-1 if strictly else 1)


def _distributed(node: Node, factor: Node = 1) -> Node:
    """With numbers multiplied into sums. `expand` would also multiply out their powers, which may never end."""
    if node.is_Add:
        return se.Add(*(_distributed(term, factor) for term in node.args))
    if node.is_Mul and len(node.args) == 2 and node.args[0].is_Number:
        return _distributed(node.args[1], factor * node.args[0])
    return factor * node

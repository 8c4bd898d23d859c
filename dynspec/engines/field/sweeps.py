"""A model's sweeps over the cells of a grid, compiled at run time.

Each is a function of (memory, numbers, places). `places` holds offsets into `memory`, as listed below, and
`numbers` those listed after them, followed by the values of the model's constants.
"""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import symengine as se
from llvmlite import ir
from numba.core import cgutils
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target

from dynspec.engines.field import vectors
from dynspec.engines.field.vectors import FUSED, VECTOR, constant
from dynspec.engines.lanes import WIDTH, broadcast
from dynspec.engines.symbolic import CLOCK, Differentiator, Node, choose, variable
from dynspec.problem.fields import laplacian

FIRST, LAST, PLANE, STRIDE, SOURCE, TARGET, GEOMETRY, NOISE, RATES = range(9)
PLACES = 9
TIME, STEP, KICK, INVERSE_AREA = range(4)  # KICK: the sd of a step of noise with an amplitude of 1
NUMBERS = 4
NEIGHBOURS, X, Y = range(3)  # the planes at GEOMETRY. Outside the domain, the count of neighbours is -1

# The longest step, in units of each time scale. Heun's method then errs by under 1% per e-fold of a reaction,
# and by under 8% in the variance of the finest mode of a noisy field.
_REACTION_STEP, _NOISY_DIFFUSION_STEP, _DIFFUSION_STEP = 0.2, 0.5, 1.0
_WORD = ir.IntType(64)
_INVERSE_AREA = se.Symbol("inverse_area")
_SERIAL = itertools.count()


@dataclass(frozen=True)
class Formulas:
    states: tuple[str, ...]
    drifts: tuple[Node, ...]
    amplitudes: tuple[tuple[int, Node], ...]  # of each state that has noise
    constants: tuple[str, ...]
    coordinates: tuple[str, ...]
    dimensions: int


class Sweeps:
    """Keep it alive for as long as its addresses are in use."""

    def __init__(self, formulas: Formulas) -> None:
        self.formulas, self._libraries = formulas, list[Any]()

    @cached_property
    def predict(self) -> int:
        """An Euler-Maruyama step from SOURCE to TARGET."""
        return self._compile(lambda loop: _stage(loop, 1.0))

    @cached_property
    def correct(self) -> int:
        """The second half of Heun's step: SOURCE holds the prediction, and TARGET the step's start."""
        return self._compile(lambda loop: _stage(loop, 0.5))

    @cached_property
    def measure(self) -> int:
        """Writes vectors at RATES: a matrix whose spectral radius limits 1 / step; then 0, if all is finite."""
        return self._compile(_measure)

    @global_compiler_lock
    def _compile(self, write: Callable[["_Loop"], None]) -> int:
        library = cpu_target.target_context.codegen().create_library("sweep")
        module = library.create_ir_module("sweep")
        name = f"dynspec_sweep_{next(_SERIAL)}"  # all of numba's code shares one table of symbols
        loop = _Loop(module, name, self.formulas)
        write(loop)
        loop.close()
        library.add_ir_module(module)
        self._libraries.append(library)
        return library.get_pointer_to_function(name)


sweeps = lru_cache(maxsize=64)(Sweeps)


class _Loop:
    """A function that goes from FIRST to LAST, a vector of cells at a time."""

    def __init__(self, module: Any, name: str, formulas: Formulas) -> None:
        reals = ir.DoubleType().as_pointer()
        function = ir.Function(
            module, ir.FunctionType(ir.VoidType(), [reals, reals, _WORD.as_pointer()]), name
        )
        function.attributes.add("nounwind")
        self.formulas, (self._memory, self._numbers, places) = formulas, function.args
        self.before, self.within, self.after = (ir.IRBuilder(function.append_basic_block()) for _ in range(3))
        self._places = [self.before.load(self.before.gep(places, [_WORD(i)])) for i in range(PLACES)]
        self._cell = self.within.phi(_WORD)
        self._uniform = {variable(name): NUMBERS + i for i, name in enumerate(formulas.constants)} | {
            CLOCK: TIME
        }
        self.neighbours = self.load(GEOMETRY, NEIGHBOURS)

    def close(self) -> None:
        following = self.within.add(self._cell, _WORD(WIDTH))
        self._cell.add_incoming(self._places[FIRST], self.before.block)
        self._cell.add_incoming(following, self.within.block)
        self.before.branch(self.within.block)
        goes_on = self.within.icmp_signed("<", following, self._places[LAST])
        self.within.cbranch(goes_on, self.within.block, self.after.block)
        self.after.ret_void()

    def number(self, index: int) -> Any:
        return broadcast(self.before, self.before.load(self.before.gep(self._numbers, [_WORD(index)])))

    def address(self, place: int, plane: int, shift: Any = None) -> Any:
        start = self.before.add(self._places[place], self.before.mul(self._places[PLANE], _WORD(plane)))
        first = self.before.gep(self._memory, [start if shift is None else self.before.add(start, shift)])
        return self.within.bitcast(self.within.gep(first, [self._cell]), VECTOR.as_pointer())

    def load(self, place: int, plane: int, shift: Any = None) -> Any:
        return self.within.load(self.address(place, plane, shift), align=8)

    def inside(self, value: Any) -> Any:
        is_inside = self.within.fcmp_ordered(">=", self.neighbours, constant(0))
        return self.within.select(is_inside, value, constant(0))

    def accumulate(self, slot: int, combine: Callable[[Any], Any]) -> None:
        """`combine` takes the vector so far. The last one goes to a slot at RATES."""
        kept = cgutils.alloca_once_value(self.before, constant(0))
        self.within.store(combine(self.within.load(kept)), kept)
        target = self.after.gep(self._memory, [self.after.add(self._places[RATES], _WORD(slot * WIDTH))])
        self.after.store(self.after.load(kept), self.after.bitcast(target, VECTOR.as_pointer()), align=8)

    def emitter(self, place: int) -> vectors.Emitter:
        """For formulas of the fields at `place`."""
        formulas = self.formulas
        fields = {variable(name): i for i, name in enumerate(formulas.states)}
        bends = {variable(laplacian(name)): i for i, name in enumerate(formulas.states)}
        axes = {variable(name): {"x": X, "y": Y}[name] for name in formulas.coordinates}

        def load(symbol: Node) -> Any:
            if symbol in self._uniform or symbol == _INVERSE_AREA:
                return self.number(self._uniform.get(symbol, INVERSE_AREA))
            if symbol in bends:
                return self._laplacian(place, bends[symbol])
            return self.load(place, fields[symbol]) if symbol in fields else self.load(GEOMETRY, axes[symbol])

        return vectors.Emitter(self.before, self.within, {*self._uniform, _INVERSE_AREA}, load)

    def _laplacian(self, place: int, plane: int) -> Any:
        """Fields are 0 outside the domain, so an absent neighbour adds nothing."""
        within, total = self.within, None
        for shift in (_WORD(1), self._places[STRIDE])[: self.formulas.dimensions]:
            pair = within.fadd(
                self.load(place, plane, shift), self.load(place, plane, self.before.neg(shift))
            )
            total = pair if total is None else within.fadd(total, pair)
        own = within.fmul(self.neighbours, self.load(place, plane), flags=FUSED)
        return within.fmul(within.fsub(total, own, flags=FUSED), self.number(INVERSE_AREA))


def _stage(loop: _Loop, weight: float) -> None:
    """The amplitude of the noise is that at the step's start, as Itô's calculus has it."""
    formulas, within, is_second = loop.formulas, loop.within, weight != 1.0
    emit = loop.emitter(SOURCE)
    at_start = loop.emitter(TARGET) if is_second else emit
    values = [
        within.fadd(
            loop.load(SOURCE, i), within.fmul(loop.number(STEP), emit(drift), flags=FUSED), flags=FUSED
        )
        for i, drift in enumerate(formulas.drifts)
    ]
    for plane, (i, formula) in enumerate(formulas.amplitudes):
        amplitude = at_start(formula)  # a root of what the noise has made negative counts as 0
        amplitude = within.select(within.fcmp_ordered("ord", amplitude, amplitude), amplitude, constant(0))
        kick = within.fmul(within.fmul(amplitude, loop.number(KICK)), loop.load(NOISE, plane), flags=FUSED)
        values[i] = within.fadd(values[i], kick, flags=FUSED)
    if is_second:
        values = [
            within.fmul(within.fadd(value, loop.load(TARGET, i)), constant(weight))
            for i, value in enumerate(values)
        ]
    for i, value in enumerate(values):
        within.store(loop.inside(value), loop.address(TARGET, i), align=8)


def _measure(loop: _Loop) -> None:
    emit, within = loop.emitter(SOURCE), loop.within
    rates = _rates(loop.formulas)
    for slot, rate in enumerate(rates):
        if rate != 0:
            value = loop.inside(emit(rate))
            is_finite = within.fcmp_ordered("<", value, constant(float("inf")))  # not so sqrt(u) at 0

            def larger(old: Any, value: Any = value, is_finite: Any = is_finite) -> Any:
                return within.select(within.and_(is_finite, within.fcmp_ordered(">", value, old)), value, old)

            loop.accumulate(slot, larger)
    total = emit(se.Add(*map(variable, loop.formulas.states)))
    loop.accumulate(len(rates), lambda old: within.fadd(old, within.fmul(total, constant(0))))


def _rates(formulas: Formulas) -> Sequence[Node]:
    """Bounds on the entries of the Jacobian, over all modes of the grid, each over the step that it allows."""

    def size(node: Node) -> Node:
        return abs(node) if node.is_Number else choose([(node, se.Le(0, node))], -node)

    pairs = [(variable(name), variable(laplacian(name))) for name in formulas.states]
    by, rates = Differentiator({each: 0 for pair in pairs for each in pair}), []
    for row, drift in enumerate(formulas.drifts):
        slopes, step = by.partials(drift), _DIFFUSION_STEP
        if row in dict(formulas.amplitudes):
            step = _NOISY_DIFFUSION_STEP
        finest = 4 * formulas.dimensions * _INVERSE_AREA / step
        for state, bend in pairs:
            parts = [(state, 1 / _REACTION_STEP), (bend, finest)]
            rates.append(se.Add(*(size(slopes[each]) * factor for each, factor in parts if each in slopes)))
    return rates

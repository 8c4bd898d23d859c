"""The `experiments` section: settings, pre-equilibration and schedules, as sequences of periods."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from dynspec.formats.spec.inputs import Input
from dynspec.formats.spec.network import read_interventions
from dynspec.formats.spec.schema import ChangeSpec, ExperimentSpec
from dynspec.formats.spec.source import Key, Source
from dynspec.formats.spec.troughs import Dose, after_samples
from dynspec.problem import TIME, Experiment, Expr, Model, Period, SpecError, limits
from dynspec.problem.errors import bad_input, suggest
from dynspec.problem.expressions import number, substitute, symbol

Changes = dict[str, Expr]


@dataclass(frozen=True)
class _Change:
    time: float
    made: Mapping[str, Expr]
    spec: ChangeSpec | None = None  # None for a knot of an input
    path: tuple[Key, ...] = ()

    @property
    def end(self) -> float:
        """-inf if it lasts."""
        return _tidy(self.time + self.spec.duration) if self.spec and self.spec.duration else -math.inf

    def adds_to(self, name: str) -> bool:
        return self.spec is not None and name in self.spec.add


@dataclass
class ExperimentReader:
    source: Source
    model: Model
    inputs: list[Input]
    translate: Callable[
        [Changes, bool], Changes
    ]  # from the user's targets to the model's; see SbmlModel.changes
    # Parameters that return to their declared value: the name that stands for that value in the changes.
    declared: dict[str, str] = field(default_factory=dict)
    doses: list[Dose] = field(default_factory=list)  # for `check_sides`

    def __post_init__(self) -> None:
        changes = (change for each in self.source.spec.experiments.values() for change in each.schedule)
        counts = (_count(change, first) for change in changes for first in change.at)
        if sum(count for count in counts if 1 <= count <= limits.REPEATS) > limits.SCHEDULED_CHANGES:
            message = f"the schedules make over {limits.SCHEDULED_CHANGES:,} changes in all"
            remedy = "Write a frequent change as a rate, or as a formula of time."
            raise bad_input(message, self.source.key_at("experiments"), remedy)

    def read(self, name: str, spec: ExperimentSpec, start: float, own: Changes) -> Experiment:
        """`own` gives this experiment's copies of the `per: experiment` parameters."""
        path = ("experiments", name)
        tables = [each.periods(name, start) for each in self.inputs]
        always = own | {target: value for periods in tables for target, value in periods[0].changes.items()}
        is_first = spec.equilibrate is None
        settings = self._changes(spec.set, is_first, own, *path, "set")
        settings |= read_interventions(self.source, self.model, spec, *path)
        periods = [Period(start, always | settings)]
        if spec.equilibrate is not None:
            before = self._changes(spec.equilibrate, True, own, *path, "equilibrate")
            restored = {
                target: self._usual(target, own) for target in before if target not in self.model.states
            }
            settings = {target: substitute(value, restored) for target, value in settings.items()}
            periods = [Period(-math.inf, always | before), Period(start, restored | settings)]
        timeline = [_Change(period.start, period.changes) for each in tables for period in each[1:]]
        for index, change in enumerate(spec.schedule):
            where = (*path, "schedule", index)
            made = self._scheduled(change, where)
            if change.duration is not None and not made.keys().isdisjoint(self.model.states):
                remedy = (
                    "Use it on a parameter, such as a rate of infusion. Wash a state out with a later 'set'."
                )
                self.source.mistakes.add(
                    "'duration' cannot undo a change of a state",
                    self.source.key_at(*where, "duration"),
                    remedy,
                )
                continue
            times = self._times(change, start, where)
            timeline += [_Change(time, made, change, where) for time in times]
            if change.add and change.measured is None:
                self.doses.append((name, index, times))
        timeline.sort(key=lambda each: each.time)
        endings = (
            self._endings(timeline, settings, own) if any(each.duration for each in spec.schedule) else []
        )
        later = [*endings, *(Period(each.time, each.made) for each in timeline)]
        troughs = {each.time for each in timeline if each.spec and each.spec.measured == "before"}
        later = after_samples(later, troughs)
        return Experiment((*periods, *sorted(later, key=lambda period: period.start)))

    def _endings(self, timeline: list[_Change], settings: Changes, own: Changes) -> list[Period]:
        """The periods that undo each change with a duration."""
        changed = {target for each in timeline if each.spec for target in each.made} | settings.keys()
        usual = {target: self._usual(target, own) for target in sorted(changed - self.model.states.keys())}
        lasting = usual | {
            name: substitute(value, usual) for name, value in settings.items() if name in usual
        }
        running: dict[str, _Change] = {}  # per parameter, the change that ends last
        endings = []
        for change in timeline:
            now = lasting | {TIME.name: number(change.time)}
            values = {name: substitute(value, now) for name, value in change.made.items() if name in usual}
            for name in values:
                other = running.get(name)
                if other and other.end > change.time and not (other.adds_to(name) and change.adds_to(name)):
                    message = f"'{name}' is changed at time {change.time:g}, before an earlier change of it has ended"
                    remedy = "Use 'add' for infusions that overlap, or give each its own parameter."
                    self.source.mistakes.add(message, self.source.key_at(*change.path), remedy)
                    return []
                if not (other and other.end > change.end):
                    running[name] = change
            if change.end == -math.inf:
                lasting |= values
                continue
            undone = {
                n: symbol(n) - (v - lasting[n]) if change.adds_to(n) else lasting[n]
                for n, v in values.items()
            }
            endings.append(Period(change.end, undone))
        return endings

    def _usual(self, target: str, own: Changes) -> Expr:
        if target in own or target in self.model.constants:
            return own.get(target, self.model.constants[target])
        if target not in self.declared:
            self.declared[target] = f"{target}#declared"
        return symbol(self.declared[target])

    def _scheduled(self, change: ChangeSpec, path: tuple) -> Changes:
        for target in change.set.keys() & change.add.keys():
            at = self.source.key_at(*path, "add", target)
            self.source.mistakes.add(f"'{target}' is both set and added to", at, "Keep one of the two.")
        added = self._formulas(change.add, *path, "add")
        wanted = self._formulas(change.set, *path, "set") | {
            name: symbol(name) + value for name, value in added.items()
        }
        return self._checked(wanted, False, *path)

    def _times(self, change: ChangeSpec, start: float, path: tuple) -> list[float]:
        mistakes = self.source.mistakes
        times: list[float] = []
        for first in change.at:
            every, count = change.every or 1.0, _count(change, first)
            if not 1 <= count <= limits.REPEATS - len(times):
                message = f"this change would be made no times, or over {limits.REPEATS:,} times"
                mistakes.add(
                    message, self.source.key_at(*path, "every"), "Check 'at', 'every', 'count' and 'until'."
                )
                return []
            times += [_tidy(first + i * every) if i else first for i in range(int(count))]
        if times and min(times) < start:
            message = f"time {min(times):g} is before the experiment starts, at {start:g}"
            mistakes.add(message, self.source.at(*path, "at"), "Give the experiment an earlier 'start'.")
        return times

    def _changes(self, texts: Mapping[str, str], is_first: bool, own: Changes, *path: Key) -> Changes:
        wanted = {name: substitute(value, own) for name, value in self._formulas(texts, *path).items()}
        return self._checked(wanted, is_first, *path)

    def _formulas(self, texts: Mapping[str, str], *path: Key) -> Changes:
        source, formulas = self.source, {}
        for name, text in texts.items():
            value = source.formula(text, f"the value for '{name}'", *path, name)
            if name in source.kinds:
                formulas[name] = value
            else:
                remedy = suggest(name, source.kinds, "Declare it as a state or a parameter.")
                source.mistakes.add(f"unknown name '{name}'", source.key_at(*path, name), remedy)
        return formulas

    def _checked(self, wanted: Changes, is_first: bool, *path: Key) -> Changes:
        source, model = self.source, self.model
        try:
            changes = self.translate(wanted, is_first)
        except SpecError as error:
            for mistake in error.mistakes:
                source.mistakes.add(mistake.message, source.key_at(*path), mistake.remedy)
            return {}
        for name, value in changes.items():
            at = source.key_at(*path, name)
            if name in model.definitions:
                remedy = "Set what it is computed from, or give it a plain number."
                source.mistakes.add(
                    f"'{name}' follows from a formula or a table, so it cannot be set", at, remedy
                )
            elif (
                not is_first
                and name not in model.states
                and not model.inputs_of([value]).isdisjoint(model.states)
            ):
                remedy = f"Make '{name}' a state with no equation."
                source.mistakes.add(f"'{name}' is set from a state, but is not one itself", at, remedy)
        return changes


def _count(change: ChangeSpec, first: float) -> float:
    if change.until is None:
        return change.count or 1
    return (change.until - first) / (change.every or 1.0) + 1 + 1e-9


def _tidy(time: float) -> float:
    """3 × 0.1 is meant to be the 0.3 that stands in the data."""
    return float(f"{time:.15g}")

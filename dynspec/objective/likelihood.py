"""One compiled call from a point of the search space to the likelihood and its derivatives."""

import math

from dynspec.engines.engine import Hooks
from dynspec.engines.kernel import run_kernel
from dynspec.engines.lanes import WIDTH, add_scaled, clear
from dynspec.engines.native import Entry, Floats, Ints, Struct, compiled, invoke, offset
from dynspec.engines.table import Table, fill_formulas
from dynspec.objective.censoring import Censored
from dynspec.objective.observations import COUNT, NLL, PARTS, REAL, RESIDUAL, SLOPES, Observations, predict

VALUE, GRADIENT, FISHER = range(3)
OK, ENGINE_FAILED, UNDEFINED, GRADIENT_UNDEFINED, UNBOUNDED = range(5)
_EXACT = 2e-15  # a smaller relative residual is rounding, which a tiny sd would blow up into a gradient
COUNT_ROUNDING = 1e-6  # a mean count this little below 0 is 0, as far as the solver can tell


class Likelihood(Struct):
    table: Table
    hooks: Hooks
    observations: Observations
    censored: Censored
    censor: int  # the address of that entry
    is_adjoint: int

    order: int  # VALUE, GRADIENT or FISHER
    count: int  # of the parameters in a point: all but the inner ones
    searched: Ints  # their columns in the table
    x: Floats
    log_units: Floats
    smallest_magnitudes: Floats

    nllh: float
    chi2: float
    pointwise: Floats
    residuals: Floats
    gradient: Floats  # on the search scale, as is the Fisher matrix
    fisher: Floats
    stride: int  # of its rows
    culprit: int  # the measurement whose likelihood is undefined, or the column of the parameter at fault

    point: Floats  # the PARTS and the measured value
    noise: Floats
    information: Floats
    steps: Floats  # per column: from a derivative per magnitude to one on the search scale
    column_gradient: Floats
    place: (
        Ints  # per column: its index in a point or, for an inner parameter, `stride` + its index among those
    )
    places: int
    part_gradients: Floats  # of the PARTS by place, for one measurement
    touched: Ints  # the places in which they are not zero
    is_touched: Ints

    # Hierarchical optimisation: two entries of `dynspec.objective.inner` and their argument, or zeros.
    solve_inner: int
    eliminate_inner: int
    inner: int
    # Per inner parameter: its information with the outer ones, and at `stride` with itself and its partner
    inner_fisher: Floats
    partner: Ints


@Entry
def evaluate(k: Likelihood) -> int:
    table, o = k.table, k.observations
    for j in range(k.count):
        value, column = math.exp(k.x[j] * k.log_units[j]) if k.log_units[j] else k.x[j], k.searched[j]
        table.values[table.estimated[column]] = value
        table.magnitudes[column] = max(abs(value), k.smallest_magnitudes[j])
        k.steps[column] = (k.log_units[j] * value if k.log_units[j] else 1.0) / table.magnitudes[column]
    fill_formulas(table)
    if invoke(k.hooks.solve, k.hooks.context):
        return ENGINE_FAILED
    if k.inner and invoke(k.solve_inner, k.inner):
        return UNBOUNDED
    k.nllh = k.chi2 = 0.0
    clear(table.cotangents, table.size if k.order >= GRADIENT else 0)
    if k.order == FISHER:
        clear(k.fisher, k.count * k.stride)
        clear(k.inner_fisher, (table.column_count - k.count) * (k.stride + WIDTH))
    for m in range(o.count):
        predict(o, table, m)
        if not _compare(k, m):
            k.culprit = m
            return UNDEFINED
        if k.order >= GRADIENT:
            _add_cotangents(k, m)
        if k.order == FISHER:
            _add_information(k, m)
    if k.order == VALUE:
        return OK
    if k.order == FISHER and k.inner:
        invoke(k.eliminate_inner, k.inner)
    if k.is_adjoint and invoke(k.hooks.pull_back, k.hooks.context):
        return ENGINE_FAILED
    return _collect_gradient(k)


@compiled
def _compare(k: Likelihood, m: int) -> bool:
    """Evaluate one measurement's noise model."""
    o, point = k.observations, k.point
    observable, support = o.observable[m], o.support[o.observable[m]]
    for part in range(PARTS):
        point[part] = o.results[o.result_start[m] + part]
    point[PARTS] = o.measured[m]
    if abs(point[0] - point[PARTS]) < _EXACT * abs(point[PARTS]):
        point[0] = point[PARTS]
    if support == COUNT and -COUNT_ROUNDING < point[0] < 0.0:
        point[0] = 0.0
    # A model value of 0 is below any limit if the noise is in proportion to it, or only makes positive values.
    is_certain = (
        o.censoring[m] < 0 and point[0] == 0.0 < point[PARTS] and (support != REAL or point[1] == 0.0)
    )
    if not is_certain and not (point[1] > 0.0 and point[2] > 0.0 and (support == REAL or point[0] >= 0.0)):
        return False
    if is_certain:
        clear(k.noise, SLOPES + PARTS)
    else:
        run_kernel(offset(o.codes, o.noise_code[observable]), k.noise, point)
        if o.censoring[m]:
            c = k.censored
            c.code, c.side = o.noise_code[observable], o.censoring[m]
            c.support, c.is_logarithmic = support, o.is_logarithmic[observable]
            invoke(k.censor, c)
    k.pointwise[m] = k.noise[NLL]
    k.residuals[m] = 0.0 if point[0] == o.measured[m] else k.noise[RESIDUAL]
    k.nllh += k.pointwise[m]
    k.chi2 += k.residuals[m] ** 2
    return math.isfinite(k.pointwise[m])


@compiled
def _add_cotangents(k: Likelihood, m: int) -> None:
    o = k.observations
    first = o.derivative_start[o.observable[m]]
    derivatives, entries = (
        offset(o.results, o.result_start[m] + PARTS),
        offset(o.input_entries, o.input_start[m]),
    )
    for d in range(o.derivative_start[o.observable[m] + 1] - first):
        slope = k.noise[SLOPES + o.derivative_part[first + d]]
        if slope != 0.0:
            k.table.cotangents[entries[o.derivative_input[first + d]]] += slope * derivatives[d]


@compiled
def _add_information(k: Likelihood, m: int) -> None:
    """G' W G, where G holds the gradients of the PARTS and W is the family's information on them."""
    o, touched = k.observations, gather_part_gradients(k, m)
    run_kernel(offset(o.codes, o.information_code[o.observable[m]]), k.information, k.point)
    for a in range(PARTS):
        for b in range(PARTS):
            weight = (
                k.noise[SLOPES + a] * k.noise[SLOPES + b] if o.censoring[m] else k.information[PARTS * a + b]
            )
            for i in range(touched if weight != 0.0 and math.isfinite(weight) else 0):
                scale = weight * k.part_gradients[k.places * a + k.touched[i]]
                if scale != 0.0:
                    _add_to_row(k, k.touched[i], scale, offset(k.part_gradients, k.places * b))
    clear_part_gradients(k, touched)


@compiled
def clear_part_gradients(k: Likelihood, touched: int) -> None:
    for i in range(touched):
        k.is_touched[k.touched[i]] = 0
        for part in range(PARTS):
            k.part_gradients[k.places * part + k.touched[i]] = 0.0


@compiled
def gather_part_gradients(k: Likelihood, m: int) -> int:
    """Fill `part_gradients` for one measurement, and count the places touched. The caller clears them."""
    o, table, touched = k.observations, k.table, 0
    first = o.derivative_start[o.observable[m]]
    for d in range(o.derivative_start[o.observable[m] + 1] - first if table.column_count else 0):
        entry = o.input_entries[o.input_start[m] + o.derivative_input[first + d]]
        target = offset(k.part_gradients, k.places * o.derivative_part[first + d])
        slope = o.results[o.result_start[m] + PARTS + d]
        tangents, columns = _tangents(table, entry)
        for i in range(table.width[entry]):
            if tangents[i] != 0.0:
                place = k.place[columns[i]]
                target[place] += slope * tangents[i] * k.steps[columns[i]]
                if not k.is_touched[place]:
                    k.is_touched[place], k.touched[touched] = 1, place
                    touched += 1
    return touched


@compiled
def _tangents(table: Table, entry: int) -> tuple[Floats, Ints]:
    """Skip those that are 0: an infinite slope, as of sqrt(x) at 0, is harmless where x does not vary."""
    return offset(table.tangents, table.tangent_start[entry]), offset(
        table.columns, table.column_start[entry]
    )


@compiled
def _add_to_row(k: Likelihood, place: int, scale: float, gradient: Floats) -> None:
    if place < k.stride:
        add_scaled(offset(k.fisher, k.stride * place), scale, gradient, k.stride)
        return
    row = offset(k.inner_fisher, (k.stride + WIDTH) * (place - k.stride))
    add_scaled(row, scale, gradient, k.stride)
    row[k.stride] += scale * gradient[place]
    row[k.stride + 1] += scale * gradient[k.stride + k.partner[place - k.stride]]


@compiled
def _collect_gradient(k: Likelihood) -> int:
    table = k.table
    clear(k.column_gradient, table.column_count)
    for entry in range((table.first_output if k.is_adjoint else table.size) if k.count else 0):
        cotangent = table.cotangents[entry]
        tangents, columns = _tangents(table, entry)
        for i in range(table.width[entry] if cotangent != 0.0 else 0):
            k.column_gradient[columns[i]] += cotangent * tangents[i] if tangents[i] != 0.0 else 0.0
    for j in range(k.count):
        k.gradient[j] = k.column_gradient[k.searched[j]] * k.steps[k.searched[j]]
        if not math.isfinite(k.gradient[j]):
            k.culprit = k.searched[j]
            return GRADIENT_UNDEFINED
    return OK

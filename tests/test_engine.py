"""The JIT engine against closed forms, SciPy and finite differences."""

import math

import numpy as np
import pytest
import scipy.integrate
import scipy.sparse
import symengine
from hypothesis import given, settings
from hypothesis import strategies as st

import dynspec
from dynspec.engines.jit import engine, lu, runge_kutta
from dynspec.engines.symbolic import Jacobian

GRADIENTS = ["forward", "adjoint"]
METHODS = ["stiff", "nonstiff", "auto"]


def slopes(write, spec, time, gradient, formula="x", **solver):
    """The value of `formula` at `time`, and its derivatives by the parameters in natural units."""
    write(f"time,measured\n{time},0\n", "data.csv")
    tail = f"observables: {{measured: {{formula: '{formula} + 100', noise: laplace(1)}}}}\ndata: data.csv\n"
    objective = dynspec.load(write(spec + "\n" + tail)).objective(gradient=gradient, **solver)
    value, by_search_scale = objective.value_and_gradient(objective.nominal)
    return value - math.log(2) - 100, by_search_scale / objective.space.slopes(objective.nominal)


def free(**values):
    return (
        "parameters: {" + ", ".join(f"{k}: {{value: {v}, estimate: true}}" for k, v in values.items()) + "}"
    )


def central_differences(objective, step=1e-5):
    x = objective.nominal
    return np.array(
        [(objective.value(x + e) - objective.value(x - e)) / (2 * step) for e in step * np.eye(len(x))]
    )


@pytest.mark.parametrize("method", ["stiff", "nonstiff"])
def test_order_of_convergence_is_five(write, method):
    write("time,x\n20,0\n", "data.csv")
    problem = dynspec.load(write("model: {states: {x: 1, v: 0}, odes: {x: v, v: -x}}\ndata: data.csv"))
    steps, errors = [], []
    for rtol in np.logspace(-7, -11, 5):
        objective = problem.objective(method=method, rtol=rtol, atol=rtol)
        errors.append(abs(objective.evaluate(objective.nominal).simulated[0] - math.cos(20)))
        steps.append(objective.evaluator("none").engine.steps)
    assert -np.polyfit(np.log(steps), np.log(errors), 1)[0] == pytest.approx(5, abs=0.4)


def test_runge_kutta_tableau_is_scipys():
    reference = scipy.integrate.RK45
    assert np.allclose(runge_kutta.COUPLING[:6, :5], reference.A, rtol=1e-15)
    assert np.allclose(runge_kutta.COUPLING[6], reference.B, rtol=1e-15)
    assert np.allclose(runge_kutta.ERROR, -reference.E, rtol=1e-15)


def test_robertson_matches_radau(write):
    problem = dynspec.load(
        write("""
        model:
          states: {a: 1, b: 0, c: 0}
          odes: {a: -0.04*a + 1e4*b*c, b: 0.04*a - 1e4*b*c - 3e7*b^2, c: 3e7*b^2}
        """)
    )

    def rates(_, y):
        return [
            -0.04 * y[0] + 1e4 * y[1] * y[2],
            0.04 * y[0] - 1e4 * y[1] * y[2] - 3e7 * y[1] ** 2,
            3e7 * y[1] ** 2,
        ]

    times = np.logspace(-3, 7, 11)
    exact = scipy.integrate.solve_ivp(rates, (0, 1e7), [1, 0, 0], "Radau", times, rtol=1e-10, atol=1e-18)
    assert np.allclose(problem.simulate(times)[["a", "b", "c"]], exact.y.T, rtol=2e-6, atol=0)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("size", [1e-15, 1e-9, 1, 1e9])
def test_tolerances_follow_the_models_scale(write, method, size):
    spec = f"""
        model:
          states: {{count: 1e9, x: 0, y: {size}}}
          odes: {{x: {size} * cos(5*t), y: -y}}
        solver: {{method: {method}}}
        """
    times = np.linspace(0.5, 10, 7)
    frame = dynspec.load(write(spec)).simulate(times)
    assert np.allclose(frame.x / size, np.sin(5 * times) / 5, atol=1e-6)
    assert np.allclose(frame.y / size, np.exp(-times), rtol=1e-5, atol=0)


def test_a_tiny_state_that_starts_at_zero_is_right(write):
    spec = "model: {states: {big: 1e9, x: 0, v: 0}, odes: {x: v, v: 400*(1e-12 - x)}}"
    frame = dynspec.load(write(spec)).simulate([3.0], ["x"])
    assert frame.x[0] == pytest.approx(1e-12 * (1 - math.cos(60)), rel=1e-5, abs=0)


def test_a_population_grows_back_from_a_deep_trough(write):
    spec = "model: {states: {x: 1, r: -20}, odes: {x: r*x, r: 4}}\nsolver: {method: stiff}"
    assert dynspec.load(write(spec)).simulate([10]).x[0] == pytest.approx(1, rel=1e-4)  # by way of 2e-22


@pytest.mark.parametrize("method", METHODS)
def test_a_loop_of_two_states_rebounds(write, method):
    spec = f"""
        model: {{states: {{I: 1e6, V: 1e8}}, odes: {{I: b*V - I, V: 1000*I - 10*V}}}}
        parameters: {{b: 0}}
        experiments: {{a: {{schedule: [{{at: 35, set: {{b: 0.03}}}}]}}}}
        solver: {{method: {method}}}
        """
    treated, free_again = np.array([[-1, 0], [1000, -10]]), np.array([[-1, 0.03], [1000, -10]])
    expected = scipy.linalg.expm(20 * free_again) @ scipy.linalg.expm(35 * treated) @ [1e6, 1e8]
    assert dynspec.load(write(spec)).simulate([55]).V[0] == pytest.approx(expected[1], rel=1e-4)


def test_a_decay_is_followed_on_a_log_scale(write):
    spec = "model: {states: {x: 1e9}, odes: {x: -k*x}}\n" + free(k=1)
    value, found = slopes(write, spec, 60, "forward", "log(x)")
    assert (value, *found) == pytest.approx((math.log(1e9) - 60, -60), rel=1e-4)
    frame = dynspec.load(write(spec + "\nobservables: {y: {formula: x, noise: lognormal(1)}}")).simulate([60])
    assert frame.y[0] == pytest.approx(1e9 * math.exp(-60), rel=1e-5, abs=0)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("rate", "expected"),
    [
        ("piecewise(100, 5 <= t < 5.01, 0)", 1),
        ("piecewise(1, mod(t, 10) < 0.01, 0)", 0.05),
        ("max(0, 1 - 100*abs(t - 7))", 0.01),
        ("piecewise(1, sin(t) > 0.99, 0)", 8 * 2 * math.acos(0.99)),
        ("exp(-(t - 31.3)^2)", math.sqrt(math.pi)),
        ("floor(t/20)", 40),
    ],
)
def test_no_pulse_is_stepped_over(write, method, rate, expected):
    spec = f"model: {{states: {{x: 0}}, odes: {{x: '{rate}'}}}}\nsolver: {{method: {method}}}"
    assert dynspec.load(write(spec)).simulate([50]).x[0] == pytest.approx(expected, rel=1e-5)


def test_a_long_input_table_is_followed(write):
    values = np.random.default_rng(0).random(300)
    write("time,u\n" + "\n".join(f"{time},{value}" for time, value in enumerate(values)), "u.csv")
    spec = "model: {states: {x: 0}, odes: {x: u}, inputs: {u: u.csv}}\nsolver: {max_steps: 30}"
    assert dynspec.load(write(spec)).simulate([299]).x[0] == pytest.approx(np.trapezoid(values))


def test_an_edited_model_is_not_served_from_a_cache(write):
    for rate in (1, 2):
        frame = dynspec.load(write(f"model: {{states: {{x: 1}}, odes: {{x: -{rate}*x}}}}")).simulate([1])
        assert frame.x[0] == pytest.approx(math.exp(-rate), rel=1e-7)


def test_a_root_reaches_zero_and_stays(write):
    frame = dynspec.load(write("model: {states: {x: 1}, odes: {x: -sqrt(x)}}")).simulate([1, 5])
    assert np.allclose(frame.x, [0.25, 0], atol=1e-7)


@pytest.mark.parametrize("gradient", GRADIENTS)
class TestDerivatives:
    def test_exponent_at_base_zero(self, write, gradient):
        spec = "model: {states: {x: 0}, odes: {x: 1}}\n" + free(n=2)
        assert slopes(write, spec, 0, gradient, "x^n/(1 + x^n)")[1] == [0]
        assert slopes(write, spec, 2, gradient, "x^n/(1 + x^n)")[1] == pytest.approx([0.110904], abs=1e-6)

    def test_hill_rate_of_a_ratio_that_starts_at_zero(self, write, gradient):
        spec = "model: {states: {u: 0, x: 0}, odes: {u: 1, x: (u/K)^n}}\n" + free(K=2, n=1.5)
        value, found = slopes(write, spec, 2, gradient)
        assert (value, *found) == pytest.approx((0.8, -0.6, -0.32), rel=1e-5)

    def test_initial_value(self, write, gradient):
        spec = "model: {states: {B: p, x: 0}, odes: {x: 2*B}}\n" + free(p=1.5)
        assert slopes(write, spec, 3, gradient)[1] == pytest.approx([6])

    @pytest.mark.parametrize("idle_states", [0, 120])
    def test_states_at_rest_do_not_hide_moving_sensitivities(self, write, gradient, idle_states):
        idle = "".join(f", idle{i}: 1" for i in range(idle_states))
        spec = f"model: {{states: {{x: 1, v: 0{idle}}}, odes: {{x: v, v: p - x}}}}\n" + free(p=1)
        assert slopes(write, spec, 20, gradient)[1] == pytest.approx([1 - math.cos(20)], rel=2e-3)
        spec = f"model: {{states: {{x: 0, v: 0{idle}}}, odes: {{x: v, v: p*t - x}}}}\n" + free(p=0)
        assert slopes(write, spec, 20, gradient)[1] == pytest.approx([20 - math.sin(20)], rel=2e-3)

    def test_pre_equilibration(self, write, gradient):
        spec = (
            "model: {states: {x: 0}, odes: {x: p - u*x}}\n"
            "parameters: {u: 5, p: {value: 1, bounds: [0.1, 10]}}\n"
            "experiments: {e: {equilibrate: {u: 1}, set: {u: 2}}}"
        )
        assert slopes(write, spec, 0.5, gradient)[1] == pytest.approx([0.683940], abs=2e-6)

    @pytest.mark.parametrize("start", ["{A: 4, B: 0}", "{A: 3, B: 1}"])
    def test_conserved_total(self, write, gradient, start):
        spec = f"model: {{states: {start}, reactions: {{r: {{equation: A <-> B, mass_action: [k1, k2]}}}}}}\n"
        value, found = slopes(write, spec + free(k1=1, k2=3), "inf", gradient, "A")
        assert (value, *found) == pytest.approx((3, -0.75, 0.25), rel=1e-6)

    def test_a_steady_state_that_depends_on_the_way_there(self, write, gradient):
        spec = "model: {states: {x: 1, y: 1}, odes: {x: -a*x*y, y: -b*y}}\n" + free(a=1, b=2)
        value, found = slopes(write, spec, "inf", gradient)
        assert (value, *found) == pytest.approx(math.exp(-0.5) * np.array([1, -0.5, 0.25]), rel=1e-5)

    def test_switch_times_that_coincide(self, write, gradient):
        spec = "model: {states: {x: 0}, odes: {x: 'piecewise(1, t > a, 0) + piecewise(10, t > b, 0)'}}\n"
        assert slopes(write, spec + free(a=1, b=1), 3, gradient)[1] == pytest.approx([-1, -10])

    def test_switch_on_a_state(self, write, gradient):
        spec = "model: {states: {x: 0}, odes: {x: 'piecewise(v, x < level, 5)'}}\n" + free(v=2, level=1)
        value, found = slopes(write, spec, 1, gradient)  # x = level + 5 (1 - level/v)
        assert (value, *found) == pytest.approx((3.5, 1.25, -1.5), rel=1e-6)


EVENTFUL = """
    model:
      states: {x: 0, y: k, z: 1}
      odes: {x: p - u*x, y: "x^k - y + piecewise(1, t > p, 0)", z: -z*y/10}
      events:
        late: {when: x > 1.7, set: {x: x*k/2, z: z + t/10}, delay: k/10}
        later: {when: y > 2.5, set: {y: y/2}, delay: y/20, values_from: firing, factors: {y: z}}
    parameters:
      k: {value: 1.2, bounds: [1, 2]}
      p: {value: 1.1, bounds: [0.1, 10]}
      s: {value: 0.4, estimate: true}
      u: 1
    observables: {o: {formula: x + y + z, noise: normal(s)}}
    experiments:
      a:
        equilibrate: true
        set: {u: 0.3, z: 1}
        schedule: [{at: 1.5, every: 2, count: 3, add: {y: p*x/10}, measured: after}]
      b: {equilibrate: true, set: {u: 0.5*p, z: k}}
      c: {set: {x: p}}
    data: data.csv
    """


@pytest.fixture
def eventful(write):
    rows = [f"{name},{time},2" for name in "abc" for time in (0, 0.5, 1.5, 2, 3, 9)]
    write("\n".join(["experiment,time,o", *rows]), "data.csv")
    return dynspec.load(write(EVENTFUL))


@pytest.mark.parametrize(
    ("gradient", "method"), [("forward", "stiff"), ("forward", "auto"), ("adjoint", "auto")]
)
@pytest.mark.parametrize("threads", [1, 2])
def test_gradient_through_events_doses_and_equilibration(eventful, gradient, method, threads):
    objective = eventful.objective(gradient=gradient, method=method, threads=threads)
    expected = central_differences(eventful.objective(rtol=1e-12))
    assert objective.value_and_gradient(objective.nominal)[1] == pytest.approx(expected, rel=1e-4)


def test_an_adjoint_with_little_memory_gives_the_same_gradient(eventful, monkeypatch):
    roomy = eventful.objective(gradient="adjoint")
    expected = roomy.value_and_gradient(roomy.nominal)[1]
    monkeypatch.setattr(engine, "TAPE_WORDS", 512)
    cramped = eventful.objective(gradient="adjoint")
    for _ in range(2):
        assert cramped.value_and_gradient(cramped.nominal)[1] == pytest.approx(expected, rel=1e-12)


def test_experiments_share_a_pre_equilibration(eventful):
    runs = eventful.objective().evaluator("none").engine.plan.protocol.runs
    assert [run.equilibrates for run in runs].count(True) == 1


@pytest.mark.parametrize(
    ("states", "odes", "expected"),
    [
        ("{x: 0.1}", "{x: x*(1 - x)}", 1),
        ("{x: 1e-15}", "{x: x*(1 - x)}", 1),
        ("{x: 1, fast: 1}", "{x: 1e-7*(2 - x), fast: 1e3*(1 - fast)}", 2),
        ("{x: 0}", "{x: 1e-20*(3 - x)}", 3),
        ("{x: 0.6}", "{x: x*(x - 0.5)*(2 - x)}", 2),
    ],
)
def test_the_steady_state_is_the_one_reached(write, states, odes, expected):
    frame = dynspec.load(write(f"model: {{states: {states}, odes: {odes}}}")).simulate([math.inf])
    assert frame.x[0] == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize(
    ("odes", "time", "message"),
    [
        ("{x: x^2}", 2, r"experiment 'default' failed at time (1|0\.9999+\d*): state 'x'"),
        ("{x: -1, y: log(x)}", 2, r"time (1|0\.9999+\d*): .*state 'y'"),
        (
            "{x: -1, y: sqrt(x - 2)}",
            2,
            r"time 0: in the rate of state 'y', the term sqrt\(-2 \+ x\) is not finite at x = 1",
        ),
        ("{x: 1}", math.inf, "no steady state: state 'x'"),
        ("{x: y, y: -x}", math.inf, "no steady state"),
        ("{x: -sign(x)}", 3, "keep undoing each other"),
    ],
)
def test_a_failed_solve_says_why(write, odes, time, message):
    problem = dynspec.load(
        write(f"model: {{states: {{x: 1, y: 0}}, odes: {odes}}}\nsolver: {{max_steps: 50000}}")
    )
    with pytest.raises(dynspec.SolveError, match=message):
        problem.simulate([time])


def test_bouncing_ball(write):
    spec = """
        model:
          states: {h: 5, v: 0}
          odes: {h: v, v: -10}
          events: {bounce: {when: h < 0, set: {v: -0.5*v}}}
        """
    assert np.allclose(dynspec.load(write(spec)).simulate([1.5, 2.25]).h, [1.25, 0.3125], rtol=1e-7)


def test_a_pivot_that_vanishes_at_long_steps(write):
    """The block of x and y is nilpotent, so its second pivot is 1/(1 + 1e6 c), while the system is stable."""
    spec = """
        model:
          states: {x: 0, y: 0, z: 0}
          odes: {x: 1e6*(y - x), y: 1e6*(y - x - z + exp(-t)), z: 1e6*(2*y - x - 3*z)}
        """
    matrix = 1e6 * np.array([[-1, 1, 0], [-1, 1, -1], [-1, 2, -3]])
    expected = np.linalg.solve(-np.eye(3) - matrix, [0, 1e6, 0]) * math.exp(-2)
    assert np.linalg.eigvals(matrix).real.max() < 0
    assert np.allclose(dynspec.load(write(spec)).simulate([2])[["x", "y", "z"]], expected, rtol=1e-5)


@settings(max_examples=8, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.integers(2, 25))
def test_random_linear_systems_match_the_matrix_exponential(tmp_path_factory, seed, size):
    generator = np.random.default_rng(seed)
    matrix = scipy.sparse.random(size, size, 0.2, rng=generator).toarray() * 10 ** generator.uniform(
        -2, 3, (size, size)
    )
    matrix -= np.diag(matrix.sum(axis=0) + 0.1)
    odes = {
        f"x{i}": " + ".join(f"({a!r})*x{j}" for j, a in enumerate(row.tolist()) if a)
        for i, row in enumerate(matrix)
    }
    path = tmp_path_factory.mktemp("linear") / "spec.yaml"
    path.write_text(str({"model": {"states": dict.fromkeys(odes, 1), "odes": odes}}))
    found = dynspec.load(path).simulate([2.0]).to_numpy()[0, 1:]
    assert np.allclose(found, scipy.linalg.expm(2 * matrix).sum(axis=1), rtol=1e-5, atol=1e-11)


def test_the_elimination_order_avoids_fill():
    size = 30  # an arrow: taking the hub first would fill the whole matrix
    rows = [list(range(size))] + [[0, i] for i in range(1, size)]
    columns = [j for row in rows for j in row]
    pattern = Jacobian(np.cumsum([0, *map(len, rows)]).tolist(), columns, [symengine.S(1)] * len(columns))
    assert len(lu.eliminate(pattern).allocate().column) == 2 * (size - 1)

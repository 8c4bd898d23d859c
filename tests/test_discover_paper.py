import math

import numpy as np
import pytest
from scipy.integrate import odeint

import dynspec
from dynspec.methods.discover.holdout import with_validation
from dynspec.methods.discover.options import DiscoverOptions, NetworkOptions
from dynspec.methods.discover.paper import slopes
from dynspec.methods.discover.paper.field import Field
from dynspec.methods.discover.paper.narrowing import libraries
from dynspec.methods.discover.paper.ranking import aicc
from dynspec.methods.discover.paper.regression import PENALTIES, Slopes, regress
from dynspec.methods.discover.paper.rows import Rows, march
from dynspec.methods.discover.task import prepare

UNEVEN = np.cumsum(np.random.default_rng(0).uniform(0.03, 0.09, 40))


@pytest.fixture
def setting(write):
    """x' = -x*y + time + unknown and y' = u*x + unknown, at uneven times, with gaps and a change of u."""

    def make(library=({"polynomial": 2}, {"terms": ["u*y"]}), replicates=1, gaps=True):
        exact = odeint(lambda x, t: [t - x[0] * x[1], x[0] - x[1] ** 2], [1, 2], UNEVEN, rtol=1e-10)
        lines = [
            f"{replicate},{t},{x},{'' if gaps and i % 7 == 3 else y}"
            for replicate in range(replicates)
            for i, (t, (x, y)) in enumerate(zip(UNEVEN, exact, strict=True))
        ]
        write("\n".join(["replicate,time,x,y", *lines]), "data.csv")
        path = write(f"""
            model:
              odes: {{x: time - x*y + unknown, y: u*x + unknown}}
            parameters: {{u: 1}}
            experiments:
              only: {{schedule: [{{at: 1, set: {{u: {2 if gaps else 1}}}}}]}}
            data: data.csv
        """)
        equations, series, _ = prepare(DiscoverOptions(library=list(library)), dynspec.load(path).symbolic)
        field = Field(equations)
        return field, Rows.of(series, equations.problem, field.settings_at), series

    return make


@pytest.mark.parametrize("hidden", [[8], [11, 3]])
def test_the_compiled_solve_has_the_loss_and_gradient_of_torch(setting, hidden):
    torch = pytest.importorskip("torch")
    from dynspec.methods.discover.paper.network import Losses, Networks

    field, rows, _ = setting()
    field.substeps = lambda rows: 2
    networks = Networks(field, rows, hidden)
    assert len(networks.feeds) == 3  # the states, and u
    weights = 4 * networks.first_weights(2, np.random.default_rng(0))
    starts, lengths = [np.array([0, 12, 37]), np.array([3])], [6, 20]
    losses, gradients = Losses(networks, rows, 20)(weights, starts, lengths)

    centres, scales, speeds = map(torch.tensor, (networks.centres, networks.scales, networks.speeds))

    def by_torch(layers, first, length):
        def rate(x, settings):
            known = torch.stack([settings[:, 1] - x[:, 0] * x[:, 1], settings[:, 0] * x[:, 0]], dim=1)
            x = (torch.cat([x, settings], dim=1)[:, networks.feeds] - centres) * scales
            for layer in layers:
                x = torch.tanh(last := layer[0] + x @ layer[1:])
            return known + last * speeds

        stretches = rows.stretches(first, length, 2)
        stretches = stretches._make(map(torch.from_numpy, stretches))
        errors = torch.stack(march(rate, stretches)[1:]) - stretches.targets.nan_to_num()
        return (errors / torch.from_numpy(rows.spreads))[stretches.targets.isfinite()].square().mean()

    for own, first, length, loss, gradient in zip(weights, starts, lengths, losses, gradients, strict=True):
        layers = [torch.tensor(each, requires_grad=True) for each in networks.layers(own)]
        expected = by_torch(layers, first, length)
        assert loss == pytest.approx(expected.item(), rel=1e-8, abs=0)
        for ours, theirs in zip(
            networks.layers(gradient), torch.autograd.grad(expected, layers), strict=True
        ):
            assert ours == pytest.approx(theirs.numpy(), rel=1e-6, abs=1e-9)


def test_a_batch_of_networks_trains_like_each_alone_under_torchs_adam(setting):
    torch = pytest.importorskip("torch")
    from dynspec.methods.discover.paper import training
    from dynspec.methods.discover.paper.network import Losses, Networks

    field, rows, _ = setting()
    networks = Networks(field, rows, [8])
    members = training.grid(
        NetworkOptions(epochs=2, batch_sizes=[5, 20], learning_rates=[0.01, 0.1]), rows, True
    )
    assert [each.steps for each in members] == [16, 16, 14, 14, 4, 4, 4, 4]
    first, losses = networks.first_weights(8, np.random.default_rng(0)), Losses(networks, rows, 10)

    def stream(member):
        return training.batches(
            rows.window_starts(member.window), member.batch_size, np.random.default_rng(1)
        )

    together = first.copy()
    list(training.descend(losses, members, together, list(map(stream, members))))
    for member, start, result in zip(members, first, together, strict=True):
        alone, batches = torch.tensor(start), stream(member)
        optimiser = torch.optim.Adam([alone], member.learning_rate)
        for _ in range(member.steps):
            alone.grad = torch.tensor(losses(alone.numpy()[None], [next(batches)], [member.window - 1])[1][0])
            optimiser.step()
        assert result == pytest.approx(alone.numpy(), rel=1e-7, abs=1e-7)


@pytest.mark.parametrize("method", [slopes.differences, slopes.weak_form])
def test_slopes_at_uneven_times_give_the_missing_term(setting, method):
    field, rows, _ = setting([{"terms": ["y^2"]}], gaps=False)
    problem = method(field, rows)
    assert np.linalg.lstsq(problem.terms, problem.rates)[0][0] == pytest.approx([0, -1], abs=0.01)


@pytest.mark.filterwarnings("ignore:Sparsity parameter")
def test_regression_equals_pysindy_on_all_rows(setting):
    from pysindy.optimizers import STLSQ

    field, *_ = setting([{"polynomial": [2, 2]}])
    generator = np.random.default_rng(0)
    terms = generator.normal(size=(300, 3)) * [0.02, 0.2, 1]
    rates = terms @ [[1, 0], [0.3, 2], [0.05, -1]] + 0.01 * generator.normal(size=(300, 2))
    expected = np.unique([STLSQ(0.2, each).fit(terms, rates).coef_.T for each in PENALTIES], axis=0)
    found = np.unique(
        [
            each.coefficients
            for each in regress(field, [Slopes(terms, rates, "")], libraries(field), 0.2)[:-1]
        ],
        axis=0,
    )
    assert len(expected) > 1 and found == pytest.approx(expected)


def test_regression_keeps_to_signs_and_equations(setting):
    field, *_ = setting([{"terms": ["x", "y"], "sign": "positive"}, {"terms": ["x*y"], "equations": "y"}])
    terms = np.random.default_rng(0).normal(size=(300, 3))
    found = regress(field, [Slopes(terms, terms @ [[1, -1], [-1, 1], [-1, -1]], "")], libraries(field), None)
    signs = np.sign([each.coefficients for each in found])
    assert signs.max(axis=0).tolist() == [[1, 0], [0, 1], [0, 0]]
    assert signs.min(axis=0).tolist() == [[0, 0], [0, 0], [0, -1]]


def test_the_libraries_include_the_papers(setting):
    assert sorted(map(len, libraries(setting([{"polynomial": 3}])[0]))) == [3, 3, 6, 7, 10]
    assert sorted(map(len, libraries(setting([{"hill": [1, 2, 3], "effect": "repressing"}])[0]))) == [
        2,
        2,
        2,
        6,
    ]


def test_aicc_is_the_papers():
    assert aicc(7.0, 3, 50) == pytest.approx(50 * math.log(7 / 50) + 6 + 2 * 4 * 5 / 45)


@pytest.mark.parametrize(("replicates", "held"), [(1, 8), (10, 80)])
def test_our_own_validation_split(setting, replicates, held):
    series, _ = with_validation(setting(replicates=replicates)[2])
    validation = series.only("validation")
    assert len(validation.values) == held and len(series.only("train").values) == 40 * replicates - held
    assert validation.trajectories[0].times[0] == UNEVEN[32 if replicates == 1 else 0]

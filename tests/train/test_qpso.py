import pytest
import torch

from lssdet_edge.train.qpso import QPSO

STEPS = 300


def minimise(function, **options):
    x = torch.zeros(10, dtype=torch.float64)
    swarm = QPSO([x], STEPS, spread=3.0, **options)
    history = [float(swarm.step(lambda values: function(values[0]))) for _ in range(STEPS)]
    assert history == sorted(history, reverse=True)
    assert float(function(x[None])) == pytest.approx(history[-1])
    return x


def shifted_sphere(x):
    return (x - torch.linspace(-4, 5, 10)).square().sum(1)


@pytest.mark.parametrize("seed", range(3))
def test_it_finds_a_minimum_away_from_the_origin(seed):
    assert shifted_sphere(minimise(shifted_sphere, seed=seed)[None]) < 1e-6


def test_equation_12_as_printed_does_not():
    assert shifted_sphere(minimise(shifted_sphere, mutation=1.0, as_printed=True)[None]) > 1


def test_a_fitness_that_is_not_a_number_never_leads():
    x = minimise(lambda x: shifted_sphere(x).where(x[:, 0] > -1, torch.nan))
    assert float(x[0]) == pytest.approx(-1, abs=0.01)


def test_parameters_of_any_shape_are_fitted_together():
    torch.manual_seed(0)
    layer, inputs = torch.nn.Linear(3, 2), torch.randn(50, 3)
    weight, bias = torch.tensor([[1.0, -2, 3], [0, 4, 1]]), torch.tensor([5.0, -1])

    def errors(values):
        return (inputs @ values[0].mT + values[1][:, None] - (inputs @ weight.T + bias)).square().mean((1, 2))

    swarm = QPSO(layer.parameters(), STEPS, spread=2.0)
    for _ in range(STEPS):
        swarm.step(errors)
    torch.testing.assert_close([layer.weight, layer.bias], [weight, bias], atol=1e-3, rtol=0)

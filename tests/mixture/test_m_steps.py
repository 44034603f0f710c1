"""The M-steps are written against the Array API, though EM runs them on the host."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from arrayclust.backend.arrays import to_host
from arrayclust.mixture.model.covariances import Covariances, MStep, has_common_axes
from arrayclust.mixture.model.names import DIAGONAL, FULL
from arrayclust.mixture.model.parameters import SOUND, densities_of, flaws, parameters_of, solve
from arrayclust.numerics.summary import Summary


def m_step(model, place):
    """Two mixtures in four columns, the second padded from two components to three."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2, 3, 30, 4)) @ rng.normal(size=(2, 3, 4, 4))
    x[1, 2] = x[1, 0]
    scatter = x.mT @ x if model in FULL else np.sum(x * x, axis=2)
    axes = np.tile(np.eye(4), (2, 1, 1)) if has_common_axes(model) else 0 * scatter[:, 0]
    count, present = place(np.full((2, 3), 30.0)), place([[1.0, 1, 1], [1, 1, 0]])
    data = Summary(count, place(x[:, :, 0]), place(1e-17 * x[:, :, 1]), place(scatter))
    last = Covariances(data.scatter, place(np.ones((2, 3))), place(axes))
    solution = solve([model] * 2, data, MStep(count, present, tol=1e-12), last)
    noise, levels = place([1.0, 2.0]), place(np.empty((2, 3, 0)))
    parameters = parameters_of(count, noise, present, data, solution.covariance, levels)
    with np.errstate(divide="ignore"):
        densities, usable = densities_of(parameters, -3.0, np.array([0, 0.1, 0, 0]))
    return parameters, densities, flaws(data, densities, usable, place(np.zeros(4)), 90)


@pytest.mark.parametrize("engine", ["strict", "cupy"], indirect=True)
@pytest.mark.parametrize("model", [*DIAGONAL, *FULL])
def test_every_model_gives_numpys_parameters(engine, model):
    parameters, densities, flaw = m_step(model, engine.asarray)
    expected = m_step(model, np.asarray)
    assert type(parameters.covariance) is type(engine.asarray([0.0]))
    assert to_host(flaw).tolist() == [SOUND, SOUND]
    for found, own in zip((*parameters, *densities), (*expected[0], *expected[1]), strict=True):
        assert_allclose(to_host(found), own, rtol=1e-6, atol=1e-9, equal_nan=False)

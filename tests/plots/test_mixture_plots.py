import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import arrayclust as ac

pytestmark = pytest.mark.usefixtures("figures")


@pytest.fixture
def frame(rng):
    x = rng.normal(size=(400, 3)) @ rng.normal(size=(3, 3)) + np.arange(400)[:, None] % 2 * 9
    return pd.DataFrame(x, columns=["$a_{$", "b", "c"])


def test_bic_curves(frame):
    fit = ac.mclust(frame, range(1, 4))
    curves = {line.get_label(): line.get_ydata() for line in fit.plot("bic").lines}
    assert_array_equal([curves[model] for model in fit.bic_table.models], fit.bic_table.values.T)


@pytest.mark.parametrize("model", ["VVI", "VVV"])
def test_ellipses_lie_at_one_standard_deviation(frame, model):
    fit = ac.mclust(frame, 2, models=model)
    ax = fit.plot("classification", columns=["c", "b"])
    gaps = ax.lines[1].get_xydata() - fit.means[1, [2, 1]]
    precision = np.linalg.inv(fit.covariances[1][np.ix_([2, 1], [2, 1])])
    assert_allclose(np.sum(gaps @ precision * gaps, axis=1), 1)


def test_contours_enclose_their_share(frame):
    fit = ac.mclust(frame[["b", "c"]], 2, models="VVV")
    levels = fit.plot("density").collections[-1].levels
    inside = fit.log_density(fit.sample(50_000, seed=1))[:, None] > levels
    assert_allclose(inside.mean(axis=0), [0.95, 0.75, 0.5, 0.25], atol=0.015)


@pytest.mark.parametrize("what", ["classification", "uncertainty", "density"])
@pytest.mark.parametrize("d", [1, 2, 3])
def test_every_width_draws_with_names_as_text(frame, what, d):
    axes = ac.mclust(frame.iloc[:, :d], 2, noise=True).plot(what)
    assert np.shape(axes) == ((2, 2) if d == 3 else ())
    ax = axes[1, 0] if d == 3 else axes
    ax.figure.savefig(io.BytesIO())
    assert ax.get_xlabel() == "$a_{$"


def test_bad_arguments(frame):
    fit = ac.mclust(frame, 2, models="EII")
    with pytest.raises(ValueError, match="'density'"):
        fit.plot("contour")
    with pytest.raises(ValueError, match="columns"):
        fit.plot("density", columns=["b", "z"])

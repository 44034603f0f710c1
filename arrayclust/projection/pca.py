"""`pca`: checks the arguments, and finds the components of a tall or a wide table."""

from dataclasses import replace
from numbers import Integral, Real
from typing import Literal, NamedTuple

import numpy as np
from array_api_compat import is_dask_array

from arrayclust.backend.arrays import Array, to_host
from arrayclust.backend.gpu import Effort
from arrayclust.backend.memory import manages_memory, require_room
from arrayclust.backend.selection import backend_of
from arrayclust.common.arguments import flag, whole_number
from arrayclust.common.types import BackendName, Standardize, TableLike
from arrayclust.kernels.work import PAIR_OVERHEAD, PASS_CALLS
from arrayclust.numerics.axes import EPSILON, Axes, axes_of_root
from arrayclust.numerics.summary import Summary, summarise
from arrayclust.projection.dimension import likeliest_dimension
from arrayclust.projection.leading import leading_axes
from arrayclust.projection.result import PCA, Source
from arrayclust.projection.roots import SOUND_EIGENVALUE, scatter_root
from arrayclust.results.checksums import checksum, pinned
from arrayclust.table.numeric import measurements
from arrayclust.table.prepare import Prepared, prepare
from arrayclust.table.scaling import Scaling
from arrayclust.table.table import Table

# Scores of up to this many cells are computed at once, and more on first use.
EAGER_CELLS = 2**22
# From this many columns and rows, the axes come straight from the scatter if it holds their digits.
MANY_COLUMNS = 200

# A number of components, a share of the variance, the number with most evidence, or all.
Wanted = float | Literal["mle"] | None


@manages_memory
def pca(
    table: TableLike,
    n_components: int | float | Literal["mle"] | None = None,
    *,
    standardize: Standardize = False,
    whiten: bool = False,
    backend: BackendName | None = None,
) -> PCA:
    """Find the principal components of the centred columns, as R's ``prcomp`` does.

    Parameters
    ----------
    table : array or data frame
        n rows of d numbers or dates, with no missing values or categories. Dates count as days.
    n_components : int, float or "mle", optional
        How many components to keep, or a share of the variance between 0 and 1 for them to reach.
        "mle" keeps the number with most evidence (Minka 2000). By default all.
    standardize : bool or {"standard", "range", "robust", "log"}, default False
        Scale the columns first, as `scale` does.
    whiten : bool, default False
        Divide the scores by their standard deviations. A component that is no larger than the
        rounding of the input gets scores of 0.
    backend : {"numpy", "cupy", "auto"}, optional
        Where to compute. By default as `use_backend` or `set_backend` says, or else where the
        data is.

    Returns
    -------
    PCA
        The variances, loadings and scores.

    Raises
    ------
    ValueError
        If there is only one row, every column is constant, or `n_components` is more than the
        table has.

    Examples
    --------
    >>> pcs = ac.pca([[-2, 0], [2, 0], [0, -1], [0, 1]])
    >>> pcs.shares.round(2).tolist()
    [0.8, 0.2]
    >>> pcs.scores[:2, 0].round(2).tolist()
    [-2.0, 2.0]
    """
    data = prepare_for_pca(table, standardize, backend)
    result, x = pca_of(data, n_components, flag("whiten", whiten))[0], data.table.values
    # Only large NumPy scores are deferred. On a GPU they cost less than the checksum that deferring
    # needs, and Dask's are lazy anyway.
    if not isinstance(x, np.ndarray) or x.shape[0] * len(result.variances) <= EAGER_CELLS:
        result.scores = result._project(pinned(x), data.backend)
    else:
        result._source = Source(x, checksum(x) if data.table.borrowed else None, data.backend)
    return result


def prepare_for_pca(
    table: TableLike | Table, standardize: Standardize, backend: BackendName | None
) -> Prepared:
    def check(table: Table) -> Array:
        # A missing or infinite value shows in the variances, which saves a pass to look for one.
        is_plain = not any(column.is_coded for column in table.columns)
        return table.values if is_plain and not standardize else measurements(table, "PCA")

    def effort(n: int, d: int) -> Effort:
        # A matrix product does several steps in the time of one.
        return Effort(n * d * (min(n, d) / 2 + PAIR_OVERHEAD), PASS_CALLS, copies=4)

    return prepare(table, check, backend, standardize, estimate=effort)


class Fitted(NamedTuple):
    """A `result` without scores, and the mean variance of the components that it leaves out.

    Under whitening, a component that `is_null` is only rounding.
    """

    result: PCA
    left_out: float
    is_null: np.ndarray


def pca_of(prepared: Prepared, wanted: Wanted, whiten: bool, least: int = 1) -> Fitted:
    """No fewer than `least` components may be `wanted`."""
    data, backend, scaled, learnt = prepared.table, prepared.backend, prepared.x, prepared.scaling
    n, d = scaled.shape
    if n < 2:
        raise ValueError("PCA needs at least 2 rows, but there is only 1.")
    if wanted == "mle" and n < d:
        raise ValueError(f"n_components='mle' needs as many rows as columns, not {n} and {d}.")
    require_room(6 * d * min(n, d), backend, "The components", "Leave out some columns.")
    summary = summarise(scaled, None, full=n > d).on_host()
    squares = np.diagonal(summary.scatter) if n > d else summary.scatter
    if not 1e-280 < squares.sum() < 1e300:
        measurements(data, "PCA")
        raise ValueError(
            "The columns are all constant, or float64 cannot hold their variances. If they vary, "
            "rescale them, as scale() does."
        )
    found, summary = _axes(scaled, summary, wanted)
    centring = Scaling(summary.centre, summary.residue, np.ones(d))
    variances, axes = to_host(found.variances) / (n - 1), found.axes
    is_whole = len(variances) == min(n, d)
    total = variances.sum() if is_whole else squares.sum() / (n - 1)
    k = (
        likeliest_dimension(variances, n)
        if wanted == "mle"
        else _count(wanted, variances / total, least)
    )
    left_out = variances[k:].sum() if is_whole else total - variances[:k].sum()
    loadings = with_fixed_signs(to_host(axes[:, :k]))

    scaling = centring
    if learnt is not None:
        mean = (summary.centre + summary.residue) * learnt.spread
        scaling = replace(learnt, residue=learnt.residue + mean)
    deviations, gain = np.sqrt(variances[:k]), np.ones(k)
    if whiten:
        size = np.abs(scaling.centre + scaling.residue)
        if scaling.logarithms is not None:
            # A value's relative rounding is its logarithm's absolute one.
            size = np.where(scaling.logarithms.taken, size + 1, size)
        size /= np.where(scaling.spread > 0, scaling.spread, np.inf)
        spread = np.sqrt(squares / n)
        rounding = [column.resolution for column in data.columns] * (size + spread)
        # The rounding is bounded for each column, so that large units do not zero others'
        # components.
        floor = np.maximum(rounding, max(n, d) * EPSILON * spread) @ np.abs(loadings)
        gain = 1 / np.where(deviations > floor, deviations, np.inf)
    result = PCA(
        variances=variances[:k],
        shares=variances[:k] / total,
        loadings=loadings,
        names=data.row_names,
        backend=backend.name,
        _schema=data.schema,
        _scaling=scaling,
        _gain=gain,
    )
    return Fitted(result, float(left_out) / max(min(n, d) - k, 1), gain == 0)


def _axes(x: Array, summary: Summary, wanted: Wanted) -> tuple[Axes, Summary]:
    """All the principal axes, or at least the `wanted`; and the summary, perhaps improved."""
    (n, d), place = x.shape, backend_of(x).asarray
    # One more than is kept, for the variance that is left out.
    leading = min(max(int(wanted), 0) + 1 if isinstance(wanted, Integral) else d, n, d)
    is_large = min(n, d) >= MANY_COLUMNS
    if n > d:
        if is_large and (found := _sound_axes(place(summary.scatter), leading)):
            # A constant column must have loadings of exactly 0, as its value may be huge.
            varies = place((np.diagonal(summary.scatter) > 0)[:, None] * 1.0)
            return found._replace(axes=found.axes * varies), summary
        root, summary = scatter_root(x, summary, leading)
        return axes_of_root(root), summary
    rows = Scaling(summary.centre, summary.residue, np.ones(d)).apply(_gathered(x))
    if is_large and leading < n and (found := _sound_axes(rows @ rows.T, leading)):
        return found._replace(axes=rows.T @ found.axes / found.variances**0.5), summary
    return axes_of_root(rows.T), summary


def _sound_axes(scatter: Array, count: int) -> Axes | None:
    """The leading axes, unless the scatter has lost their digits."""
    found = leading_axes(scatter, count)
    return found if found.variances[-1] >= SOUND_EIGENVALUE * found.variances[0] else None


def _gathered(x: Array) -> Array:
    """A wide table in memory. That is safe, as it is no larger than its own loadings."""
    return x.compute() if is_dask_array(x) else x


def _count(wanted: float | None, shares: np.ndarray, least: int) -> int:
    if wanted is None:
        return len(shares)
    if isinstance(wanted, Real) and not isinstance(wanted, Integral) and 0 < float(wanted) < 1:
        return min(int(np.searchsorted(np.cumsum(shares), float(wanted))) + 1, len(shares))
    if (k := whole_number("n_components", wanted, least)) > len(shares):
        raise ValueError(f"n_components is {k}, but this table has only {len(shares)} components.")
    return k


def with_fixed_signs(loadings: np.ndarray) -> np.ndarray:
    # Make the largest entry positive. Near-ties go to the first, so rounding cannot flip a sign.
    size = np.abs(loadings)
    leader = np.argmax(size >= size.max(axis=0) * (1 - 1e-9), axis=0)
    return loadings * np.sign(loadings[leader, np.arange(loadings.shape[1])])

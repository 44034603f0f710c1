"""`scatter`: a table's rows on two axes, coloured by their labels."""

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Literal

import numpy as np

from arrayclust.backend.calls import public_call
from arrayclust.common.arguments import choose, whole_number
from arrayclust.common.types import BackendName, MetricLike, Standardize, TableLike
from arrayclust.diagnostics.labelling import Labels
from arrayclust.distance.dissimilarity import Dissimilarity

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# The default `max_rows` of each layout.
LAYOUT_ROWS = {"linear": 20_000, "tsne": 3000}


@public_call
def scatter(
    table: TableLike | Dissimilarity,
    labels: Labels | None = None,
    *,
    layout: Literal["linear", "tsne"] = "linear",
    columns: Sequence[Hashable] | None = None,
    metric: MetricLike | None = None,
    standardize: Standardize | None = None,
    max_rows: int | None = None,
    ax: "Axes | None" = None,
    seed: int | None = 0,
    backend: BackendName | None = None,
) -> "Axes":
    """Draw the rows as dots, coloured by their labels.

    The axes are two columns, or else the two directions that keep the rows' distances best:
    principal components for numbers, and principal coordinates (classical scaling) under other
    distances, such as Gower's for a mixed table. A table of one or two columns is shown as it is,
    with a logarithmic axis for a skewed amount. Places under "great_circle" or "haversine" are
    drawn as on a map, in degrees.

    Parameters
    ----------
    table : array, data frame or Dissimilarity
        The rows, or their distances. Numbers with missing values are compared pairwise.
    labels : array, series or fit, optional
        A group or class for each row. The result of `kmeans`, `pam` or `mclust` also brings its
        columns, scaling and distance. Measurements get a colour scale.
    layout : {"linear", "tsne"}, default "linear"
        "tsne" keeps each row beside its nearest neighbours instead, which shows many groups in
        many columns. The sizes of its clouds and gaps mean little. It needs scikit-learn.
    columns : pair of names, optional
        The two columns to draw, of any kind. Rows that lack either are left out, and counted.
    metric : str or callable, optional
        As in `hclust`.
    standardize : bool or {"standard", "range", "robust", "log"}, optional
        Scale the columns first, as in `hclust`. By default as a fit had them, or for a mixture
        to equal spreads.
    max_rows : int, optional
        A larger table shows a sample of about this many rows, which favours small groups. The
        title says so. By default 20,000, or 3,000 for "tsne".
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default a new figure.
    seed : int or None, default 0
        Seeds the sample, the order of the dots, and the start of t-SNE.
    backend : {"numpy", "cupy", "auto"}, optional
        Where to compute. By default as `use_backend` or `set_backend` says, or else where the
        data is.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=(100, 3)) * [4, 2, 1]
    >>> ac.scatter(x, ac.kmeans(x, 2)).get_xlabel()
    'PC1 (7...%)'
    """
    from arrayclust.plots.scatter_axes import draw_scatter

    chosen = choose("layout", layout, LAYOUT_ROWS)
    most = LAYOUT_ROWS[chosen] if max_rows is None else whole_number("max_rows", max_rows, 1)
    return draw_scatter(
        table,
        labels,
        is_tsne=chosen == "tsne",
        columns=columns,
        metric=metric,
        standardize=standardize,
        most=most,
        ax=ax,
        rng=np.random.default_rng(seed),
        backend=backend,
    )

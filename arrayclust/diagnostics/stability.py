"""`stability`: how well each group comes back when the rows are resampled (Hennig 2007)."""

import math
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from arrayclust.backend.arrays import to_host
from arrayclust.backend.calls import public_call
from arrayclust.backend.chunks import take_rows
from arrayclust.common.arguments import whole_number
from arrayclust.common.progress import progress_bar
from arrayclust.common.types import (
    BackendName,
    ColumnLike,
    CutBy,
    Frame,
    MetricLike,
    Standardize,
    TableLike,
)
from arrayclust.diagnostics.labelling import Fit, Scaled, read_groups, weights_for
from arrayclust.diagnostics.methods import Method, MethodName, method_of, most_distinct, read_method
from arrayclust.distance.dissimilarity import Dissimilarity
from arrayclust.hierarchy.cutree import cutree
from arrayclust.mixture.inputs.request import DegenerateError
from arrayclust.results.base import Result
from arrayclust.results.views import Grid, View, logged_lines, scaled_note
from arrayclust.table.output import Library, new_frame
from arrayclust.table.row_names import UNNAMED
from arrayclust.table.table import Table
from arrayclust.table.weights import are_copies, read_weights

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# The share of the rows that a bootstrap sample has at least once.
KEPT = 1 - 1 / math.e
# The usual reading of a mean Jaccard similarity: the least value for each word.
JACCARD_READINGS = {"very stable": 0.85, "stable": 0.75, "doubtful": 0.6, "unstable": 0.0}


@dataclass(repr=False, eq=False, kw_only=True)
class Stability(Result):
    """How well each of k groups came back in resamples of the rows. `stability` makes it.

    Attributes
    ----------
    jaccard : ndarray of shape (k,)
        Each group's mean recovery, from 0 to 1. NaN if no resample had any of its rows.
    recoveries : ndarray of shape (resamples, k)
        Its recovery in each resample; NaN where that had none of its rows, or no mixture fitted.
    readings : list of str
        "very stable" from 0.85, "stable" from 0.75, "doubtful" from 0.6, or "unstable". A group
        of "one row" is not judged.
    labels : ndarray of shape (n,)
        The groups of the whole table, from 0. Strays are -1.
    sizes : ndarray of shape (k,)
        The rows of each group, or their total weight.
    method : str
        How the rows were clustered.
    standardized : bool
        Whether the columns were scaled by `standardize`.
    logged : list
        The names of the columns that were first taken in logarithms.
    backend : str
        Where the whole table was clustered.

    Examples
    --------
    >>> ac.stability(np.c_[np.r_[0:20, 100:120]], 2).readings
    ['very stable', 'very stable']
    """

    jaccard: np.ndarray
    recoveries: np.ndarray
    labels: np.ndarray
    sizes: np.ndarray
    method: str
    standardized: bool | None
    backend: str
    logged: list[Any] = field(default_factory=list)

    @property
    def readings(self) -> list[str]:
        """Each group's `jaccard` in words."""
        words = [
            next(
                (word for word, least in JACCARD_READINGS.items() if value >= least), "never drawn"
            )
            for value in self.jaccard
        ]
        # A far row is alone whenever it is drawn, which says nothing of a group.
        rows = np.bincount(self.labels + 1, minlength=len(words) + 1)[1:]
        is_alone = (rows == 1) & ((self.sizes < 2) | (self.sizes % 1 > 0))
        return ["one row" if alone else word for word, alone in zip(words, is_alone, strict=True)]

    def to_frame(self, library: Library = "pandas") -> Frame:
        """Give a data frame with a row for each group.

        Parameters
        ----------
        library : {"pandas", "polars", "pyarrow"}, default "pandas"
            The kind of frame to make.

        Returns
        -------
        data frame
            "cluster" (the index in pandas), "rows", "jaccard" and "reading".

        Examples
        --------
        >>> ac.stability(np.c_[np.r_[0:20, 100:120]], 2).to_frame()["rows"].tolist()
        [20, 20]
        """
        columns = {"rows": self.sizes, "jaccard": self.jaccard, "reading": self.readings}
        return new_frame("cluster", np.arange(len(self.sizes)), [*columns.items()], library)

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Draw each group's mean recovery as a bar, and each resample's as a dot.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default a new figure.

        Returns
        -------
        matplotlib.axes.Axes

        Examples
        --------
        >>> ac.stability(np.c_[np.r_[0:20, 100:120]], 2).plot().get_title()
        'ward, 20 resamples'
        """
        from arrayclust.plots.diagnostics import stability_bars

        return stability_bars(self, ax)

    def _view(self) -> View:
        each = zip(self.sizes, self.jaccard, self.readings, strict=True)
        rows = [[f"{size:,.10g}", f"{value:.2f}", word] for size, value, word in each]
        count, used = len(self.recoveries), np.isfinite(self.recoveries).any(axis=1).sum()
        some = f"{used} of " if used < count else ""
        title = f"Stability of {self.method} groups in {some}{count} resamples"
        table = Grid(["rows", "Jaccard", "reading"], range(len(rows)), rows)
        return [
            title + scaled_note(self.standardized, self.logged),
            *logged_lines(self.logged),
            table,
        ]


@public_call
def stability(
    table: TableLike | Dissimilarity,
    k: int | Fit | None = None,
    *,
    method: MethodName | None = None,
    n_resamples: int = 20,
    min_size: int = 1,
    by: CutBy = "height",
    min_samples: int | None = None,
    metric: MetricLike | None = None,
    sample_weight: ColumnLike | None = None,
    standardize: Standardize = False,
    seed: int | None = 0,
    backend: BackendName | None = None,
    progress: bool | None = None,
) -> Stability:
    """Cluster resamples of the rows, and measure how well each group comes back.

    A resample keeps about 63% of the rows, as a bootstrap does. A group's recovery there is its
    Jaccard similarity to the most alike new group: the rows in both over the rows in either.

    Parameters
    ----------
    table : array, data frame or Dissimilarity
        The rows; or, for a linkage or "pam", their distances.
    k : int or fit, optional
        The number of groups. Or the result of `kmeans`, `pam` or `mclust`, to judge its own groups
        under their own numbers; resamples are then fitted as it was, with its columns, scaling,
        distance, weights and prior. Without it, `min_size` picks a tree's most lasting branches.
    method : str, default "ward"
        A linkage of `hclust`, "kmeans", "pam" or "mclust". A mixture keeps the covariance model
        that wins on the whole table.
    n_resamples : int, default 20
        The number of resamples.
    min_size : int, default 1
        For a linkage, as in `cutree`. It shrinks with the resamples.
    by : {"height", "branch"}, default "height"
        For a linkage, as in `cutree`.
    min_samples : int, optional
        For single linkage, as in `hclust`. It shrinks with the resamples too.
    metric : str or callable, optional
        For a linkage or "pam", as in `hclust`.
    sample_weight : array, optional
        A positive weight for each row. Whole numbers count as repeated rows.
    standardize : bool or {"standard", "range", "robust", "log"}, default False
        Scale the columns first, as the method does.
    seed : int or None, default 0
        Seeds the resamples and the method. None gives new ones on each call.
    backend : {"numpy", "cupy", "auto"}, optional
        Where to compute. By default as `use_backend` or `set_backend` says, or else where the
        data is.
    progress : bool, optional
        Whether to show a progress bar. By default, only on long interactive runs.

    Returns
    -------
    Stability

    Raises
    ------
    ValueError
        If an argument does not suit the method, or a resample cannot be clustered.

    Examples
    --------
    >>> ac.stability(np.c_[np.r_[0:20, 100:120]], 2, method="kmeans").jaccard.tolist()
    [1.0, 1.0]
    """
    n_resamples = whole_number("n_resamples", n_resamples, 1)
    whole: Any
    if isinstance(k, Fit):
        if (
            method is not None
            or metric is not None
            or standardize
            or min_size != 1
            or by != "height"
            or min_samples is not None
        ):
            raise ValueError("A fit has its own method, metric and scaling. Leave those out.")
        how, data = method_of(whole := k, table, seed, backend)
        read_groups(
            whole, "The fit", data.shape[0] if isinstance(data, Table) else data.n, data.rows
        )
        sample_weight = weights_for(whole, sample_weight)
        k = whole.n_components if how.name == "mclust" else whole.k
    else:
        if k is None and min_size == 1:
            raise ValueError("Give k, a fit, or min_size alone for a tree's most lasting branches.")
        k = None if k is None else whole_number("k", k, 1)
        how, data = read_method(
            table,
            method or "ward",
            min_size=min_size,
            metric=metric,
            sample_weight=sample_weight,
            standardize=standardize,
            seed=seed,
            backend=backend,
            by=by,
            min_samples=min_samples,
        )
        options = {"sample_weight": sample_weight, "progress": progress}
        whole = (
            how.tree(data, **options) if how.is_linkage else how.fit(data, k, **options).announced()
        )
    labels = cutree(whole, k, min_size=min_size, by=by) if how.is_linkage else to_host(whole.labels)
    if not (groups := k or int(labels.max()) + 1):
        raise ValueError(f"The tree has no two branches of {min_size:,} rows. Lower min_size.")
    if how.name == "mclust":
        how = how.like(whole)
    weights = read_weights(sample_weight, len(labels), data.rows)
    recoveries = _recoveries(
        how,
        data,
        labels=labels,
        k=k,
        weights=weights,
        count=n_resamples,
        seed=seed,
        progress=progress,
    )
    return Stability(
        jaccard=np.ma.masked_invalid(recoveries).mean(axis=0).filled(np.nan),
        recoveries=recoveries,
        labels=labels,
        sizes=np.bincount(labels + 1, None if sample_weight is None else weights, groups + 1)[1:],
        method=how.name,
        **Scaled.of(whole)._asdict(),
        backend=whole.backend,
    )


def _some_rows(data: Table | Dissimilarity, rows: np.ndarray) -> Table | Dissimilarity:
    if isinstance(data, Dissimilarity):
        return data._among(rows)
    values = take_rows(data.values, rows)
    return replace(data, values=values, rows=UNNAMED, borrowed=False, frame=None)


def _recoveries(
    how: Method,
    data: Table | Dissimilarity,
    labels: np.ndarray,
    k: int | None,
    weights: np.ndarray,
    count: int,
    seed: int | None,
    progress: bool | None,
) -> np.ndarray:
    groups = k or int(labels.max()) + 1
    rng, found = np.random.default_rng(seed), np.empty((count, groups))
    # A row's copies are drawn one by one. Any other weight stays or goes with its row.
    copies = np.rint(weights if are_copies(weights) else 0 * weights).astype(np.int64)
    whole_rows = np.where(copies > 0, 0.0, weights)
    with progress_bar("stability", count, progress) as advance:
        for i in range(count):
            kept = rng.binomial(copies, KEPT) + whole_rows * (rng.random(len(weights)) < KEPT)
            weight = kept[rows := np.flatnonzero(kept)]
            try:
                some, given = _some_rows(data, rows), None if (weight == 1).all() else weight
                most = min(groups, len(rows)) if how.is_linkage else most_distinct(some, groups)
                (again,) = how.labels_of_sample(some, [most] if k else [], KEPT, given)
            except DegenerateError:
                # It lacks some rare rows, and so says nothing about the groups.
                found[i] = np.nan
                continue
            except ValueError as error:
                raise ValueError(
                    f"Resample {i}, of {len(rows):,} rows, cannot be clustered. {error}"
                ) from error
            found[i] = _best_matches(labels[rows], again, weight, groups)
            advance(1)
    return found


def _best_matches(old: np.ndarray, new: np.ndarray, weight: np.ndarray, k: int) -> np.ndarray:
    """Each old group's largest Jaccard similarity to a new one. Strays are in no group."""
    old_sizes, new_sizes = (np.bincount(x + 1, weight, k + 1)[1:] for x in (old, new))
    in_both = (old >= 0) & (new >= 0)
    pairs, which = np.unique((new * k + old)[in_both], return_inverse=True)
    (b, a), shared = np.divmod(pairs, k), np.bincount(which, weight[in_both])
    best = np.where(old_sizes > 0, 0.0, np.nan)
    np.maximum.at(best, a, shared / (old_sizes[a] + new_sizes[b] - shared))
    return best

"""The result of `hclust`."""

import warnings
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from arrayclust.backend.arrays import Array
from arrayclust.backend.errors import whole_number
from arrayclust.distance.dissimilarity import Dissimilarity
from arrayclust.hierarchy.assignment import nearest_groups
from arrayclust.hierarchy.cophenetic import cophenetic_correlation
from arrayclust.hierarchy.layout import leaf_starts
from arrayclust.hierarchy.linkages import LINKAGES

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Run(NamedTuple):
    """How a tree was computed. `searches` counts look-ups of one cluster's nearest neighbour."""

    path: str
    kernels: str
    distinct_rows: int
    rounds: int
    searches: int


class Tree:
    """A dendrogram of n rows.

    `linkage` is SciPy's (n - 1, 4) matrix: step i joins the two clusters in its first columns into
    cluster n + i, at the height in the third, with the number of rows in the fourth. `names` holds
    the row names in table order, or None. `method`, `metric`, `backend` and `run` say how it was
    made, and `dissimilarity` from what.
    """

    def __init__(
        self,
        linkage: np.ndarray,
        method: str,
        dissimilarity: Dissimilarity,
        sample_weight: np.ndarray | None,
        backend: str,
        run: Run,
    ) -> None:
        self.linkage, self.method, self.dissimilarity = linkage, method, dissimilarity
        self.metric, self.names = dissimilarity.metric, dissimilarity.names
        self.n: int = len(linkage) + 1
        self.sample_weight, self.backend, self.run = sample_weight, backend, run

    @property
    def heights(self) -> np.ndarray:
        """The height of each merge, in merge order."""
        return self.linkage[:, 2].copy()

    @property
    def is_monotone(self) -> bool:
        """False if a merge is lower than an earlier one, as in centroid and median linkage."""
        return bool(np.all(np.diff(self.linkage[:, 2]) >= 0))

    @cached_property
    def _starts(self) -> np.ndarray:
        return leaf_starts(self.linkage)

    @property
    def order(self) -> np.ndarray:
        """The rows as the dendrogram shows them from left to right; the same as in R and SciPy."""
        order = np.empty(self.n, dtype=np.int64)
        order[self._starts[: self.n]] = np.arange(self.n)
        return order

    def cophenetic_correlation(
        self,
        *,
        max_rows: int | None = 50_000,
        seed: int | None = 0,
        backend: str | None = None,
        progress: bool | None = None,
    ) -> float:
        """How well the tree keeps the distances: their correlation with the heights of joining.

        Each pair of rows counts once, whatever its weights. Time is quadratic and memory linear,
        so above `max_rows` it is estimated from that many random rows, with a warning. NaN if the
        distances or the heights are all equal.
        """
        places = np.arange(self.n)
        if max_rows is not None and self.n > whole_number("max_rows", max_rows, 3):
            warnings.warn(
                f"The cophenetic correlation is estimated from a sample of {max_rows:,} of the "
                f"{self.n:,} rows. Pass max_rows=None for the exact value.",
                stacklevel=2,
            )
            places = np.sort(np.random.default_rng(seed).choice(self.n, max_rows, replace=False))
        chosen, space = self.dissimilarity._placed(backend)
        space = space.rows(chosen.asarray(self.order[places]))
        return cophenetic_correlation(self.linkage, self._starts, places, space, chosen, progress)

    def predict(
        self,
        new_rows: Any,
        k: int | None = None,
        *,
        height: float | None = None,
        backend: str | None = None,
        progress: bool | None = None,
    ) -> Array:
        """The label, as `cutree` gives them, of the group nearest to each new row.

        Nearest is by the tree's own linkage, for a row of weight 1; the lowest label wins a tie.
        """
        from arrayclust.hierarchy.cuts import cutree

        if (labels := cutree(self, k, height=height)).ndim > 1:
            raise ValueError("predict takes one k or one height, not a list.")
        chosen, old = self.dissimilarity._placed(backend)
        new, origin = self.dissimilarity._coder.new_rows(new_rows, old, chosen)
        weights = np.ones(self.n) if self.sample_weight is None else self.sample_weight
        tree = self.linkage, self._starts, LINKAGES[self.method], weights
        with np.errstate(over="ignore", invalid="ignore"):
            return origin.asarray(nearest_groups(*tree, labels, old, new, chosen, progress))

    def plot(
        self,
        k: int | None = None,
        *,
        height: float | None = None,
        ax: "Axes | None" = None,
        orientation: str = "top",
        names: Sequence[Any] | None = None,
        max_leaves: int | None = None,
    ) -> "Axes":
        """Draw the dendrogram, and return its matplotlib axes.

        `k` or `height` draws a line at that cut and colours its groups: label i of `cutree` gets
        colour i. `orientation` is the side of the root: "top" (or "vertical"), "left" (or
        "horizontal"), "bottom" or "right". `names` replaces the row names. A tree with more than
        `max_leaves` shows only that many branches from its top, each with its number of rows; by
        default as many as can be read.
        """
        from arrayclust.plots.dendrogram import dendrogram

        return dendrogram(self, k, height, ax, orientation, names, max_leaves)

    def __repr__(self) -> str:
        top = self.linkage[::-1, 2][:5]
        lines = [
            f"Tree of {self.n:,} rows: {self.method} linkage, {self.metric} distance",
            f"  last merges at {', '.join(f'{height:.4g}' for height in top)}"
            + (", ..." if len(top) < self.n - 1 else ""),
            f"  computed on {self.backend} ({self.run.kernels} code, {self.run.path})",
        ]
        if not self.is_monotone:
            lines.append("  has inversions, so cut it by k and not by height")
        return "\n".join(lines)

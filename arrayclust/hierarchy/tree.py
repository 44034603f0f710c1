"""The result of `hclust`."""

import math
import warnings
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from arrayclust.backend.arrays import Array
from arrayclust.common.arguments import flag, non_negative, whole_number
from arrayclust.distance.dissimilarity import Dissimilarity
from arrayclust.hierarchy import exchange
from arrayclust.hierarchy.cophenetic import cophenetic_correlation, sampled_leaves
from arrayclust.hierarchy.cuts import cut
from arrayclust.hierarchy.layout import leaf_starts, merges_by_row
from arrayclust.hierarchy.nearest_rows import nearest_rows
from arrayclust.results.base import Result
from arrayclust.results.records import Record, members

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Run(NamedTuple):
    """How a tree was computed. `searches` counts look-ups of one cluster's nearest neighbour."""

    path: str
    kernels: str
    distinct_rows: int
    rounds: int
    searches: int


class Tree(Result):
    """A dendrogram of n rows.

    `linkage` is SciPy's (n - 1, 4) matrix: step i joins the two clusters in its first columns into
    cluster n + i, at the height in the third, with the number of rows in the fourth. `names` holds
    the row names in table order, or None. `method`, `metric`, `backend` and `run` say how it was
    made, and `dissimilarity` from what.
    """

    def __init__(
        self,
        linkage: np.ndarray,
        method: str | None = None,
        dissimilarity: Dissimilarity | None = None,
        sample_weight: np.ndarray | None = None,
        backend: str = "numpy",
        run: Run | None = None,
    ) -> None:
        self.linkage, self.method, self.dissimilarity = linkage, method, dissimilarity
        self.metric = None if dissimilarity is None else dissimilarity.metric
        self.names = None if dissimilarity is None else dissimilarity.names
        self.n: int = len(linkage) + 1
        self.sample_weight, self.backend, self.run = sample_weight, backend, run

    @classmethod
    def from_linkage(cls, linkage: Any, names: Sequence[Any] | None = None) -> "Tree":
        """The tree of SciPy's matrix. It cuts, draws and exports, but has no distances."""
        tree = cls(exchange.checked_linkage(linkage))
        if names is not None:
            if isinstance(names, str) or len(names) != tree.n:
                raise ValueError(f"names needs one entry for each of the {tree.n} rows.")
            tree.names = np.fromiter(names, object, tree.n)
        return tree

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        """The linkage matrix, so that SciPy's functions take the tree itself."""
        return np.array(self.linkage, dtype=dtype, copy=copy)

    def _record(self) -> Record:
        how = members(self, "backend sample_weight") | {
            "run": self.run and self.run._asdict(),
            "distances": None if self.dissimilarity is None else self.dissimilarity._record(),
        }
        return members(self, "linkage method metric names") | {"how": how}

    @classmethod
    def _from_record(cls, record: Record) -> Self:
        how = record["how"]
        distances = how["distances"] and Dissimilarity._from_record(how["distances"])
        run = how["run"] and Run(**how["run"])
        tree = cls(
            record["linkage"],
            record["method"],
            distances,
            how["sample_weight"],
            how["backend"],
            run,
        )
        tree.metric, tree.names = record["metric"], record["names"]
        return tree

    def _answer(self) -> Record:
        return members(self, "method metric names") | merges_by_row(self.linkage)

    def to_newick(self) -> str:
        """Newick text. A branch is as long as the difference of its two heights."""
        return exchange.newick(self.linkage, range(self.n) if self.names is None else self.names)

    def to_r(self) -> dict[str, Any]:
        """`merge`, `height`, `order` and `labels` as in R's hclust objects, counting from 1."""
        labels = None if self.names is None else list(map(str, self.names))
        merge = exchange.r_merge(self.linkage)
        return {"merge": merge, "height": self.heights, "order": self.order + 1, "labels": labels}

    def _distances(self) -> Dissimilarity:
        if self.dissimilarity is None:
            raise ValueError("A tree from a linkage matrix has no distances. Make it with hclust.")
        return self.dissimilarity

    @property
    def _title(self) -> str:
        return f"{self.method} linkage, {self.metric} distance" if self.method else "given linkage"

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
        so above `max_rows` it is estimated from a sample of that many, with a warning. NaN if the
        distances or the heights are all equal.
        """
        sample = np.arange(self.n), np.ones(self.n)
        if max_rows is not None and self.n > whole_number("max_rows", max_rows, 3):
            warnings.warn(
                f"The cophenetic correlation is estimated from a sample of {max_rows:,} of the "
                f"{self.n:,} rows. Pass max_rows=None for the exact value.",
                stacklevel=2,
            )
            sample = sampled_leaves(self.linkage, self.order, max_rows, np.random.default_rng(seed))
        reader = self._distances().reader(backend)
        chosen = reader.backend
        space = reader.space.rows(chosen.asarray(self.order[sample[0]]))
        return cophenetic_correlation(self.linkage, self._starts, sample, space, chosen, progress)

    def predict(
        self,
        new_rows: Any,
        k: int | None = None,
        *,
        height: float | None = None,
        max_distance: float | None = None,
        return_distance: bool = False,
        backend: str | None = None,
        progress: bool | None = None,
    ) -> Array | tuple[Array, Array]:
        """Give each new row the label of its nearest row in the table.

        The table's own rows therefore get their labels from `cutree`. Of equally near rows, the
        earliest counts.

        Parameters
        ----------
        new_rows : array or data frame
        k : int, optional
            The number of groups in the cut.
        height : float, optional
            The height of the cut, in place of `k`.
        max_distance : float, optional
            A row farther than this from every row of the table gets the label -1.
        return_distance : bool
            Also return each row's distance to its nearest row.
        backend : str, optional
        progress : bool, optional

        Returns
        -------
        labels : (m,) array
        distances : (m,) array
            Only with `return_distance`. They are in the units of `dissimilarity`.
        """
        if (labels := cut(self.linkage, k, height)).ndim > 1:
            raise ValueError("predict takes one k or one height, not a list.")
        return_distance = flag("return_distance", return_distance)
        if max_distance is not None and not np.array_equal(max_distance, math.inf):
            non_negative("max_distance", max_distance)
        reader = self._distances().reader(backend)
        chosen, (new, origin) = reader.backend, reader.new_rows(new_rows)
        with np.errstate(over="ignore", invalid="ignore"):
            rows, values = nearest_rows(reader, new, progress)
        found, distances = chosen.asarray(labels)[rows], new.to_distances(values)
        if max_distance is not None:
            found = chosen.xp.where(distances > float(max_distance), -1, found)
        found = origin.asarray(found)
        return (found, origin.asarray(distances)) if return_distance else found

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
            f"Tree of {self.n:,} rows: {self._title}",
            f"  last merges at {', '.join(f'{height:.4g}' for height in top)}"
            + (", ..." if len(top) < self.n - 1 else ""),
        ]
        if self.run:
            lines.append(f"  computed on {self.backend} ({self.run.kernels} code, {self.run.path})")
        if not self.is_monotone:
            lines.append("  has inversions, so cut it by k and not by height")
        return "\n".join(lines)


def cutree(tree: Tree, k: Any = None, *, height: Any = None) -> np.ndarray:
    """Labels for the rows, from 0 and in order of first appearance, as R numbers them from 1.

    `k` applies the first n - k merges, so it always gives k groups. `height` applies the merges
    at or below it. One value gives (n,) labels; a list of c values gives (n, c).
    """
    if not isinstance(tree, Tree):
        raise TypeError(f"cutree takes the Tree from hclust, not a {type(tree).__name__}.")
    return cut(tree.linkage, k, height)

"""The result of `hclust`."""

import math
from collections.abc import Collection
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Self, overload

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from arrayclust.backend.arrays import Array
from arrayclust.backend.calls import public_call
from arrayclust.common.arguments import flag, non_negative, whole_number
from arrayclust.common.notes import warn
from arrayclust.common.types import BackendName, CutBy, Frame, TableLike
from arrayclust.distance.dissimilarity import Dissimilarity
from arrayclust.hierarchy.engine.run import Run
from arrayclust.hierarchy.tree import export
from arrayclust.hierarchy.tree.cophenetic import cophenetic_correlation, sampled_leaves
from arrayclust.hierarchy.tree.cuts import cut
from arrayclust.hierarchy.tree.deciding_categories import groups_by_categories
from arrayclust.hierarchy.tree.matrix import leaf_starts, merges_by_row
from arrayclust.hierarchy.tree.outliers import joining_heights, large_clusters
from arrayclust.hierarchy.tree.predict import nearest_rows
from arrayclust.results.base import Result
from arrayclust.results.records import Record, attributes
from arrayclust.results.views import View, logged_lines, scaled_note
from arrayclust.table.output import Library, rows_frame

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Tree(Result):
    """A dendrogram of n rows, from `hclust` or `Tree.from_linkage`.

    `cutree` turns it into labels. SciPy's functions take it in place of a linkage matrix.

    Attributes
    ----------
    linkage : (n - 1, 4) ndarray
        SciPy's matrix. Step i joins the two clusters in its first columns into cluster n + i, at
        the height in the third, with the number of rows (not their weight) in the fourth.
    heights : (n - 1,) ndarray
        The height of each merge, in merge order.
    order : (n,) ndarray
        The rows from left to right in the dendrogram.
    is_monotone : bool
        Whether the heights never fall.
    in_graph : bool
        Whether only neighbours under `connectivity` were merged. The graph itself is not kept.
    n : int
        The number of rows.
    names : (n,) ndarray or None
        The row names, in table order.
    method, metric : str or None
        The names of the linkage and the metric. None for a tree from a linkage matrix.
    min_samples : int or None
        For a density tree, the rows within each row's radius.
    dissimilarity : Dissimilarity or None
        The distances that it was made from, which `predict` and `cophenetic_correlation` need.
    sample_weight : (n,) ndarray or None
        The rows' weights, if any were given.
    backend : str
        Where it was computed.
    run : Run or None
        How it was computed.

    Examples
    --------
    >>> tree = ac.hclust([[0], [1], [5], [7]], "average")
    >>> tree.linkage.tolist()
    [[0.0, 1.0, 1.0, 2.0], [2.0, 3.0, 2.0, 2.0], [4.0, 5.0, 5.5, 4.0]]
    >>> tree.n, tree.method, tree.metric
    (4, 'average', 'euclidean')
    """

    def __init__(
        self,
        linkage: np.ndarray,
        method: str | None = None,
        dissimilarity: Dissimilarity | None = None,
        sample_weight: np.ndarray | None = None,
        backend: str = "numpy",
        run: Run | None = None,
        min_samples: int | None = None,
    ) -> None:
        self.linkage, self.method, self.dissimilarity = linkage, method, dissimilarity
        self.metric = None if dissimilarity is None else dissimilarity.metric
        self.names = None if dissimilarity is None else dissimilarity.names
        self.n: int = len(linkage) + 1
        self.sample_weight, self.backend, self.run = sample_weight, backend, run
        self.min_samples = min_samples

    @classmethod
    def from_linkage(
        cls, linkage: "TableLike | Tree", names: Collection[Any] | None = None
    ) -> "Tree":
        """Make a tree from SciPy's linkage matrix.

        Parameters
        ----------
        linkage : (n - 1, 4) array
            The matrix, which is checked and copied.
        names : sequence, optional
            A name for each of the n rows.

        Returns
        -------
        Tree
            It cuts, draws, exports and saves. It has no distances, so no `predict` or
            `cophenetic_correlation`.

        Raises
        ------
        ValueError
            If the matrix does not describe a tree, or `names` has the wrong length.

        Examples
        --------
        >>> tree = ac.Tree.from_linkage([[0, 1, 1.0, 2], [2, 3, 4.0, 3]], names=["a", "b", "c"])
        >>> ac.cutree(tree, k=2).tolist()
        [0, 0, 1]
        """
        tree = cls(export.checked_linkage(linkage))
        if names is not None:
            tree.names = export.checked_names(names, tree.n)
        return tree

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        """The linkage matrix, so that SciPy's functions take the tree itself."""
        return np.array(self.linkage, dtype=dtype, copy=copy)

    def _record(self) -> Record:
        how = attributes(self, "backend sample_weight") | {
            "run": self.run and self.run._asdict(),
            "distances": None if self.dissimilarity is None else self.dissimilarity._record(),
        }
        return attributes(self, "linkage method metric min_samples names") | {"how": how}

    @classmethod
    def _from_record(cls, record: Record) -> Self:
        how = record["how"]
        distances = how["distances"] and Dissimilarity._from_record(how["distances"])
        run = how["run"] and Run(**how["run"])
        tree = cls(
            record["linkage"],
            method=record["method"],
            dissimilarity=distances,
            sample_weight=how["sample_weight"],
            backend=how["backend"],
            run=run,
            min_samples=record["min_samples"],
        )
        tree.metric, tree.names = record["metric"], record["names"]
        return tree

    def _answer(self) -> Record:
        return attributes(self, "method metric min_samples names") | merges_by_row(self.linkage)

    def to_frame(
        self,
        library: Library = "pandas",
        *,
        k: ArrayLike | None = None,
        height: ArrayLike | None = None,
        min_size: int = 1,
        by: CutBy = "height",
    ) -> Frame:
        """Give a data frame with a row for each of the table's.

        Parameters
        ----------
        library : {"pandas", "polars", "pyarrow"}, default "pandas"
            The kind of frame to make.
        k, height, min_size, by : optional
            A cut, or a list of them, as in `cutree`.

        Returns
        -------
        data frame
            The "cluster" in that cut, or "cluster 2" and so on for a list; the "position" in the
            dendrogram; and the "outlier_score". The rows' names or numbers are the index in
            pandas, and otherwise the column "row".

        Examples
        --------
        >>> ac.hclust([[0], [1], [5], [7]]).to_frame(k=2)["cluster"].tolist()
        [0, 0, 1, 1]
        """
        columns = [("position", self._starts[: self.n]), ("outlier_score", self.outlier_scores())]
        if k is not None or height is not None or min_size != 1:
            labels = cut(self.linkage, k, height, min_size, self.sample_weight, by)
            asked = np.ravel(height if k is None else k)  # type: ignore[arg-type]
            titles = ["cluster"] if labels.ndim == 1 else [f"cluster {each}" for each in asked]
            columns[:0] = zip(titles, labels.reshape(self.n, -1).T, strict=True)
        return rows_frame(self.names, columns, library)

    def to_newick(self) -> str:
        """The tree as Newick text.

        Returns
        -------
        str
            Leaves have the row names, quoted where needed, or else numbers from 0. A branch is as
            long as the difference of its two heights, so it is negative at an inversion.

        Examples
        --------
        >>> ac.hclust([[0], [1], [5]]).to_newick()
        '(2:5.0,(0:1.0,1:1.0):4.0);'
        """
        return export.newick(self.linkage, range(self.n) if self.names is None else self.names)

    def to_r(self) -> dict[str, Any]:
        """The tree as the fields of R's `hclust` class, counting from 1.

        Returns
        -------
        dict
            "merge" is (n - 1, 2), with -i for row i and s for the cluster of step s. "height" is
            (n - 1,) and "order" is (n,). "labels" is the row names as text, or None.

        Examples
        --------
        >>> fields = ac.hclust([[0], [1], [5]]).to_r()
        >>> fields["merge"].tolist(), fields["order"].tolist()
        ([[-1, -2], [-3, 1]], [3, 1, 2])
        """
        labels = None if self.names is None else list(map(str, self.names))
        merge = export.r_merge(self.linkage)
        return {"merge": merge, "height": self.heights, "order": self.order + 1, "labels": labels}

    def _distances(self) -> Dissimilarity:
        if self.dissimilarity is None:
            raise ValueError("This tree has no distances. Make it from the table, with hclust.")
        return self.dissimilarity

    @property
    def _title(self) -> str:
        if not self.method:
            return "given linkage"
        density = f" with min_samples={self.min_samples}" if self.min_samples else ""
        graph = " of neighbours" if self.in_graph else ""
        note = scaled_note(self.standardized, self.logged)
        return f"{self.method} linkage{graph}{density}, {self.metric} distance{note}"

    @property
    def standardized(self) -> bool | None:
        """Whether the columns were scaled by `standardize`. None if the tree has no distances."""
        return None if self.dissimilarity is None else self.dissimilarity.standardized

    @property
    def logged(self) -> list[Any]:
        """The names of the columns that `standardize="log"` took in logarithms."""
        return [] if self.dissimilarity is None else self.dissimilarity.logged

    @property
    def heights(self) -> np.ndarray:
        """The height of each merge, in merge order."""
        return self.linkage[:, 2].copy()

    @property
    def is_monotone(self) -> bool:
        """False if a merge is lower than an earlier one, as in centroid and median linkage."""
        return bool(np.all(np.diff(self.linkage[:, 2]) >= 0))

    @property
    def in_graph(self) -> bool:
        """Whether only neighbours under `connectivity` were merged."""
        return self.run is not None and self.run.path.startswith("graph")

    @cached_property
    def _starts(self) -> np.ndarray:
        return leaf_starts(self.linkage)

    @property
    def order(self) -> np.ndarray:
        """The rows as the dendrogram shows them from left to right; the same as in R and SciPy."""
        order = np.empty(self.n, dtype=np.int64)
        order[self._starts[: self.n]] = np.arange(self.n)
        return order

    def outlier_scores(self, *, min_size: int | None = None) -> np.ndarray:
        """Score each row by the height at which it first belongs to a large group.

        So a few strange rows that are alike all score highly. In a cut by height, the strays of
        `cutree` with this `min_size` are the rows that score above the cut.

        Parameters
        ----------
        min_size : int, optional
            The rows that make a group large; weights count as repeated rows. By default the square
            root of the number of rows, rounded up.

        Returns
        -------
        (n,) ndarray
            In the units of `heights`. Larger is stranger.

        Raises
        ------
        ValueError
            If the whole tree has fewer than `min_size` rows.

        Examples
        --------
        >>> ac.hclust(ac.dist([0, 1, 2, 3, 4, 20, 21]), "single").outlier_scores().tolist()
        [1.0, 1.0, 1.0, 1.0, 1.0, 16.0, 16.0]
        """
        weight = self.sample_weight
        if min_size is None:
            # Weights that are shares count as if their mean were 1.
            weight = None if weight is None else weight / min(weight.mean(), 1)
            min_size = math.ceil(math.sqrt(self.n if weight is None else round(weight.sum())))
        large = large_clusters(self.linkage, weight, whole_number("min_size", min_size, 1))
        if not large[-1]:
            raise ValueError(f"min_size is {min_size:,}, which is more rows than the tree has.")
        return joining_heights(self.linkage, large)

    @public_call
    def cophenetic_correlation(
        self,
        *,
        max_rows: int | None = 50_000,
        seed: int | None = 0,
        backend: BackendName | None = None,
        progress: bool | None = None,
    ) -> float:
        """How well the tree keeps the distances between rows.

        It is the correlation between each pair's distance and the height at which the pair joins.
        Each pair counts once, whatever its weights. Time is quadratic and memory linear.

        Parameters
        ----------
        max_rows : int or None, default 50,000
            A larger tree gets an estimate from a sample of about this many rows, with a warning.
            None always gives the exact value.
        seed : int or None, default 0
            The seed of that sample.
        backend : {"numpy", "cupy", "auto"}, optional
            Where to compute. By default as `use_backend` or `set_backend` says, or else where
            the distances are kept.
        progress : bool, optional
            Whether to show a progress bar. By default a long run shows one in a terminal or
            notebook.

        Returns
        -------
        float
            From -1 to 1. NaN if the distances or the heights are all equal.

        Raises
        ------
        ValueError
            If the tree has no distances, as one from `from_linkage` has not.

        Examples
        --------
        >>> tree = ac.hclust([[0], [1], [5], [7]], "average")
        >>> round(tree.cophenetic_correlation(), 3)
        0.902
        """
        sample = np.arange(self.n), np.ones(self.n)
        if max_rows is not None and self.n > whole_number("max_rows", max_rows, 3):
            warn(
                f"The cophenetic correlation is estimated from a sample of {max_rows:,} of the "
                f"{self.n:,} rows. Pass max_rows=None for the exact value.",
            )
            sample = sampled_leaves(self.linkage, self.order, max_rows, np.random.default_rng(seed))
        reader = self._distances().reader(backend)
        chosen = reader.backend
        space = reader.space.rows(chosen.asarray(self.order[sample[0]]))
        return cophenetic_correlation(
            self.linkage, self._starts, sample, space, backend=chosen, progress=progress
        )

    @overload
    def predict(
        self,
        new_rows: TableLike,
        k: int | None = None,
        *,
        height: float | None = None,
        min_size: int = 1,
        by: CutBy = "height",
        max_distance: float | None = None,
        return_distance: Literal[True],
        backend: BackendName | None = None,
        progress: bool | None = None,
    ) -> tuple[Array, Array]: ...

    @overload
    def predict(
        self,
        new_rows: TableLike,
        k: int | None = None,
        *,
        height: float | None = None,
        min_size: int = 1,
        by: CutBy = "height",
        max_distance: float | None = None,
        return_distance: Literal[False] = False,
        backend: BackendName | None = None,
        progress: bool | None = None,
    ) -> Array: ...

    @public_call
    def predict(
        self,
        new_rows: TableLike,
        k: int | None = None,
        *,
        height: float | None = None,
        min_size: int = 1,
        by: CutBy = "height",
        max_distance: float | None = None,
        return_distance: bool = False,
        backend: BackendName | None = None,
        progress: bool | None = None,
    ) -> Array | tuple[Array, Array]:
        """Give each new row the label of its nearest row in the table.

        The table's own rows therefore get their labels from `cutree`. Of equally near rows an
        identical one counts, and otherwise the earliest. Only the values count: a new row has no
        place in the graph of `connectivity`.

        Parameters
        ----------
        new_rows : array or data frame
            m rows with the table's columns.
        k : int, optional
            The number of groups in the cut.
        height : float, optional
            The height of the cut, in place of `k`.
        min_size : int, default 1
            As in `cutree`. A row whose nearest is a stray gets the label -1.
        by : {"height", "branch"}, default "height"
            As in `cutree`.
        max_distance : float, optional
            A row farther than this from every row of the table gets the label -1.
        return_distance : bool, default False
            Also return each row's distance to its nearest row.
        backend : {"numpy", "cupy", "auto"}, optional
            Where to compute. By default as `use_backend` or `set_backend` says, or else where
            the distances are kept.
        progress : bool, optional
            Whether to show a progress bar. By default a long run shows one in a terminal or
            notebook.

        Returns
        -------
        labels : (m,) array
            In the array library of `new_rows` (NumPy for a data frame).
        distances : (m,) array
            Only with `return_distance`. They are in the units of `dissimilarity`.

        Raises
        ------
        TypeError
            If the tree was made from precomputed distances.
        ValueError
            If the tree has no distances, or a new row has no distance to any row of the table.

        Examples
        --------
        >>> tree = ac.hclust([[0], [1], [5], [7]], "average")
        >>> tree.predict([[2], [8]], k=2).tolist()
        [0, 1]
        >>> labels, distances = tree.predict([[2], [20]], k=2, max_distance=3, return_distance=True)
        >>> labels.tolist(), distances.tolist()
        ([0, -1], [1.0, 13.0])
        """
        if (labels := cut(self.linkage, k, height, min_size, self.sample_weight, by)).ndim > 1:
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
        min_size: int = 1,
        by: CutBy = "height",
        group: int | None = None,
        classes: TableLike | Result | None = None,
        ax: "Axes | None" = None,
        orientation: Literal["top", "bottom", "left", "right", "vertical", "horizontal"] = "top",
        names: Collection[Any] | None = None,
        max_leaves: int | None = None,
    ) -> "Axes":
        """Draw the dendrogram.

        Parameters
        ----------
        k : int, optional
            Draw a line at the cut into this many groups, and number and colour them as
            `cutree` labels them.
        height : float, optional
            The height of that cut, in place of `k`.
        min_size : int, default 1
            As in `cutree`. Strays are grey.
        by : {"height", "branch"}, default "height"
            As in `cutree`. Groups at their own heights get no line.
        group : int, optional
            Zoom in: draw only the group with this label in that cut.
        classes : array, series, fit, data frame or dict, optional
            A known class for each row, drawn as a strip of colours under the leaves. A frame or
            dict gives several strips.
        ax : matplotlib Axes, optional
            Where to draw. By default in a new figure.
        orientation : str, default "top"
            The side of the root: "top" (or "vertical"), "left" (or "horizontal"), "bottom" or
            "right".
        names : sequence, optional
            A label for each row, in place of the row names.
        max_leaves : int, optional
            A tree with more rows shows only this many branches from its top, each with its number
            of rows and a width to match. By default as many as can be read.

        Returns
        -------
        matplotlib Axes

        Examples
        --------
        >>> tree = ac.hclust([[0], [1], [5], [7]], "average")
        >>> ax = tree.plot(k=2, names=["a", "b", "c", "d"])
        >>> ax.get_title()
        'average linkage, euclidean distance'
        """
        from arrayclust.plots.dendrogram import dendrogram

        return dendrogram(
            self,
            k=k,
            height=height,
            min_size=min_size,
            by=by,
            group=group,
            classes=classes,
            ax=ax,
            orientation=orientation,
            names=names,
            max_leaves=max_leaves,
        )

    def _view(self) -> View:
        top = self.linkage[::-1, 2][:5]
        lines = [
            f"Tree of {self.n:,} rows: {self._title}",
            *logged_lines(self.logged),
            f"  last merges at {', '.join(f'{height:.4g}' for height in top)}"
            + (", ..." if len(top) < self.n - 1 else ""),
        ]
        if self.run:
            lines.append(f"  computed on {self.backend} ({self.run.kernels} code, {self.run.path})")
        codes = None if self.dissimilarity is None else self.dissimilarity._categories()
        if codes is not None and (k := groups_by_categories(self.linkage, self._starts, codes)) > 1:
            lines.append(
                f"  the categories alone decide its top {k:,} groups: see dominant_variables"
            )
        if not self.is_monotone:
            lines.append("  has inversions, so cut it by k and not by height")
        return lines

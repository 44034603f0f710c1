"""The result of `choose_k`."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from arrayclust.common.types import Frame
from arrayclust.results.base import Result
from arrayclust.results.views import Grid, View, logged_lines, scaled_note
from arrayclust.table.output import Library, new_frame

if TYPE_CHECKING:
    from matplotlib.axes import Axes

COSTS = {"kmeans": "inertia", "pam": "cost", "mclust": "BIC"}
# The methods that run when none is given.
SEARCHES = {"centres": "K-means", "valleys": "a search for valleys", "density": "a density tree"}


@dataclass(repr=False, eq=False, kw_only=True)
class Choice(Result):
    """How well each number of groups suits a table, and the best. `choose_k` makes it.

    Each array but `labels` has an entry for each of `k`.

    Attributes
    ----------
    best : int
        The number of groups. 1 means that the table shows none.
    runner_up : int or None
        The other k with the widest silhouette.
    reason : str
        Why that is the best: the kind of groups and what found them, or what to beware of.
    labels : ndarray of shape (n,)
        The groups for `best`, from 0. Only `min_size` makes strays, which are -1.
    k : ndarray
        The numbers of groups tried, in rising order.
    silhouette : ndarray
        The mean silhouette width. NaN for one group.
    cost : ndarray
        For a tree, the height of the last merge in the cut. Otherwise the inertia of K-means, the
        cost of the medoids, or the mixture's BIC. With no method, the mean distance within groups.
    gap, gap_error : ndarray or None
        The gap statistic less that of one group, and its standard error. None where it does not
        apply, or no method was given.
    smallest, strays : ndarray
        The rows, or their weight, in the smallest group and in none.
    silhouette_rows, gap_rows : int
        How many rows each statistic measured. Fewer than n means a sample.
    method, metric : str
        How the rows were clustered, and the distance of the silhouettes. If no method was given:
        "centres", "valleys" or "density", or "mclust" for a table with categories.
    standardized : bool
        Whether the columns were scaled by `standardize`.
    logged : list
        The names of the columns that were first taken in logarithms.
    backend : str
        Where the silhouettes were computed.

    Examples
    --------
    >>> found = ac.choose_k(np.c_[np.r_[0:20, 100:120, 200:220]], [2, 3, 4])
    >>> found.best, found.silhouette.round(2).tolist()
    (3, [0.71, 0.93, 0.81])
    """

    best: int
    runner_up: int | None = None
    reason: str
    labels: np.ndarray
    k: np.ndarray
    silhouette: np.ndarray
    cost: np.ndarray
    gap: np.ndarray | None
    gap_error: np.ndarray | None
    smallest: np.ndarray
    strays: np.ndarray
    silhouette_rows: int
    gap_rows: int
    method: str
    metric: str
    standardized: bool | None
    backend: str
    logged: list[Any] = field(default_factory=list)

    @property
    def _cost_name(self) -> str:
        return "within" if self.method in SEARCHES else COSTS.get(self.method, "height")

    @property
    def _title(self) -> str:
        method = self.method if self.method in COSTS else f"{self.method} linkage"
        method = "all methods" if self.method in SEARCHES else method
        return f"{method}, {self.metric} distance{scaled_note(self.standardized, self.logged)}"

    @property
    def _samples(self) -> str:
        """Which statistics come from samples."""
        rows = {"silhouettes": self.silhouette_rows, "gaps": self.gap_rows}
        n = len(self.labels)
        each = [f"{name} from {count:,}" for name, count in rows.items() if 0 < count < n]
        return f"Sampled: {' and '.join(each)} of the {n:,} rows" if each else ""

    def _columns(self) -> dict[str, Any]:
        columns = {"silhouette": self.silhouette, self._cost_name: self.cost}
        if self.gap is not None and self.gap_error is not None:
            columns |= {"gap": self.gap, "gap_error": self.gap_error}
        strays = {"strays": self.strays} if self.strays.any() else {}
        return columns | {"smallest": self.smallest} | strays

    def to_frame(self, library: Library = "pandas") -> Frame:
        """Give a data frame with a row for each k.

        Parameters
        ----------
        library : {"pandas", "polars", "pyarrow"}, default "pandas"
            The kind of frame to make.

        Returns
        -------
        data frame
            "k" (the index in pandas); "silhouette"; "height", "inertia", "cost", "BIC" or "within";
            "gap" and "gap_error", if they apply; "smallest"; and "strays", if there are any.

        Examples
        --------
        >>> list(ac.choose_k(np.c_[np.r_[0:20, 100:120]], [2, 3]).to_frame().columns)
        ['silhouette', 'within', 'smallest']
        """
        return new_frame("k", self.k, [*self._columns().items()], library)

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Draw the silhouette, the cost and the gap against k, with a line at the best.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw the silhouettes alone. By default a new figure, with a panel for each.

        Returns
        -------
        matplotlib.axes.Axes
            The panel of the silhouettes.

        Examples
        --------
        >>> len(ac.choose_k(np.c_[np.r_[0:20, 100:120]], [2, 3]).plot().figure.axes)
        2
        """
        from arrayclust.plots.diagnostics import choice_curves

        return choice_curves(self, ax)

    def _view(self) -> View:
        columns = self._columns()
        styles = dict.fromkeys(("silhouette", "gap", "gap_error"), ".3f") | {self._cost_name: ".6g"}
        texts = (
            ["-" if np.isnan(x) else format(x, styles.get(name, ",.10g")) for x in values]
            for name, values in columns.items()
        )
        names = [f"{k} *" if k == self.best else str(k) for k in self.k.tolist()]
        return [
            f"The best k is {self.best}: {self._title}",
            *logged_lines(self.logged),
            f"  {self.reason}",
            *([f"  {self._samples}"] if self._samples else []),
            Grid(columns, names, zip(*texts, strict=True)),
        ]

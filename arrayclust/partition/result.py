"""The result of `kmeans`."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from array_api_compat import array_namespace

from arrayclust.backend.arrays import Array, first_true
from arrayclust.backend.checksums import pinned
from arrayclust.backend.pickling import HostPickled, Savable
from arrayclust.backend.selection import home, select
from arrayclust.kernels import pair_work, primitives
from arrayclust.partition.passes import nearest_labels, relabelled
from arrayclust.table.new_rows import read_like
from arrayclust.table.numeric import measurements
from arrayclust.table.row_names import row_label
from arrayclust.table.scaling import Scaling
from arrayclust.table.table import Schema
from arrayclust.table.text import aligned

# Beyond this, sums of squares overflow.
LARGEST = 1e140


def largest_size(x: Array) -> float:
    xp = array_namespace(x)
    return float(xp.maximum(xp.max(x), -xp.min(x)))


@dataclass(repr=False, eq=False, kw_only=True)
class KMeans(HostPickled, Savable):
    """k groups, numbered by first appearance.

    `labels` is in the input's array library. `centers` is (k, d), in the original units. `sizes`
    counts rows, or sums their weights. `within` is each group's sum of squares and `inertia` their
    total; with `standardize`, these, `between` and `total` are on the scale that was clustered.
    """

    labels: Array
    centers: np.ndarray
    sizes: np.ndarray
    within: np.ndarray
    total: float
    n_iter: int
    converged: bool
    names: np.ndarray | None
    backend: str
    _schema: Schema
    _scaling: Scaling | None
    # As fitted: in the order that settled ties, with the label that each became.
    _centres: np.ndarray
    _label_of: np.ndarray
    # Each centre's distance from the mean, in standard deviations of each column.
    _profile: np.ndarray

    @property
    def k(self) -> int:
        return len(self.centers)

    @property
    def inertia(self) -> float:
        return float(self.within.sum())

    @property
    def between(self) -> float:
        return max(self.total - self.inertia, 0.0)

    @property
    def columns(self) -> list[Any]:
        return [column.name for column in self._schema.columns]

    def predict(self, new_rows: Any, *, backend: str | None = None) -> Array:
        """The label of the nearest centre for each row."""
        table = read_like(new_rows, self._schema, lazy=True)
        chosen = select(backend, table.values)
        x = chosen.asarray(measurements(table, "K-means"))
        x = x if self._scaling is None else self._scaling.apply(x)
        if largest_size(x) > LARGEST:
            at = first_true(abs(x) > LARGEST) or (0,)
            raise ValueError(f"{row_label(at[0], table.row_names)} is too large to square.")
        run = primitives(chosen, pair_work(x.shape[0] * self.k, x.shape[1]) // 2)
        labels = relabelled(nearest_labels(run, self._centres, pinned(x)), self._label_of)
        return home(table.values).asarray(labels)

    def plot(self) -> np.ndarray:
        """Draw each centre by column, in standard deviations from the mean; an axes for each."""
        from arrayclust.plots.partition import centres

        return centres(self)

    def __repr__(self) -> str:
        share = self.between / self.total if self.total else 0.0
        rows = [
            [*pair, *centre]
            for *pair, centre in zip(self.sizes.tolist(), self.within, self.centers, strict=True)
        ]
        return "\n".join(
            [
                f"K-means with {self.k} groups of {self.labels.shape[0]:,} rows"
                + ", standardized" * (self._scaling is not None),
                f"  inertia {self.inertia:.6g}; between groups {share:.1%} of the total",
                f"  {self.n_iter} steps on {self.backend}"
                + ", not converged" * (not self.converged),
                "",
                aligned(["size", "within", *self.columns], range(self.k), rows, brief=True),
            ]
        )

"""The result of `kmeans`."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from array_api_compat import array_namespace

from arrayclust.backend.arrays import Array, first_true
from arrayclust.backend.checksums import pinned
from arrayclust.kernels.dispatch import primitives
from arrayclust.kernels.work import pair_work
from arrayclust.partition.passes import nearest_labels, relabelled
from arrayclust.results.base import Result
from arrayclust.results.records import Record, members
from arrayclust.results.text import aligned
from arrayclust.table.numeric import measurements_for
from arrayclust.table.prepare import prepare_new
from arrayclust.table.row_names import row_label
from arrayclust.table.scaling import Scaling
from arrayclust.table.table import Schema

# Beyond this, sums of squares overflow.
LARGEST = 1e140


def largest_size(x: Array) -> float:
    xp = array_namespace(x)
    return float(xp.maximum(xp.max(x), -xp.min(x)))


@dataclass(repr=False, eq=False, kw_only=True)
class KMeans(Result):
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
        new = prepare_new(
            new_rows, measurements_for("K-means"), backend, self._schema, self._scaling
        )
        x = new.x
        if largest_size(x) > LARGEST:
            at = first_true(abs(x) > LARGEST) or (0,)
            raise ValueError(f"{row_label(at[0], new.table.row_names)} is too large to square.")
        kernels = primitives(new.backend, pair_work(x.shape[0] * self.k, x.shape[1]) // 2)
        labels = relabelled(nearest_labels(kernels, self._centres, pinned(x)), self._label_of)
        return new.as_input(labels)

    def plot(self) -> np.ndarray:
        """Draw each centre by column, in standard deviations from the mean; an axes for each."""
        from arrayclust.plots.partition import centres

        return centres(self)

    def _record(self) -> Record:
        how = members(self, "n_iter backend") | {
            "scaling": self._scaling and self._scaling.record(),
            "fitted_centers": self._centres,
            "fitted_labels": self._label_of,
            "center_deviations": self._profile,
        }
        answer = members(self, "labels centers sizes within total converged names")
        return answer | {"columns": self._schema.record(), "how": how}

    @classmethod
    def _from_record(cls, record: Record) -> Self:
        how, schema = record.pop("how"), Schema.from_record(record.pop("columns"))
        return cls(
            **record,
            n_iter=how["n_iter"],
            backend=how["backend"],
            _schema=schema,
            _scaling=how["scaling"] and Scaling(**how["scaling"]),
            _centres=how["fitted_centers"],
            _label_of=how["fitted_labels"],
            _profile=how["center_deviations"],
        )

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

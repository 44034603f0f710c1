"""`dominant_variables`: the columns whose units decide everything."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from arrayclust.common.arguments import whole_number
from arrayclust.numerics.summary import summarise
from arrayclust.projection.pca import pca_of, prepare_for_pca
from arrayclust.results.base import Result
from arrayclust.results.text import aligned
from arrayclust.table.output import Library, new_frame
from arrayclust.table.table import read_table

TIMES_TYPICAL = 4
LARGE_SHARE = 0.25


@dataclass(frozen=True, repr=False, eq=False)
class Dominance(Result):
    """Each column's share of the variance, (d,), and of each leading component, (d, k).

    `dominant` names the columns that dominate, largest first.
    """

    columns: list[Any]
    variance_shares: np.ndarray
    component_shares: np.ndarray
    dominant: list[Any]
    backend: str

    def _shares(self) -> list[tuple[Any, np.ndarray]]:
        components = ((f"PC{i + 1}", x) for i, x in enumerate(self.component_shares.T))
        return [("variance", self.variance_shares), *components]

    def to_frame(self, library: Library = "pandas") -> Any:
        return new_frame("column", self.columns, self._shares(), library)

    def __repr__(self) -> str:
        order, shares = np.argsort(-self.variance_shares, kind="stable"), self._shares()
        rows = [[f"{values[j]:.1%}" for _, values in shares] for j in order]
        table = aligned(
            [name for name, _ in shares], [self.columns[j] for j in order], rows, brief=True
        )
        if not self.dominant:
            return f"No column dominates.\n{table}"
        return (
            f"Dominant: {', '.join(map(str, self.dominant))}\n{table}\n"
            "Distances, K-means and PCA will see little else. Either scale the columns "
            "(standardize=True),\nor set these aside and study them on their own."
        )


def dominant_variables(
    table: Any, n_components: int = 2, *, backend: str | None = None
) -> Dominance:
    """Each column's share of the variance and of the `n_components` leading components.

    A column dominates if its variance is at least 4 times the median of the others', and it holds a
    large share of the variance or of a leading component: a quarter, or 4 times an even share.
    """
    data = prepare_for_pca(read_table(table), False, backend)
    d = data.x.shape[1]
    k = min(whole_number("n_components", n_components, 1), *data.x.shape)
    components = pca_of(data, k, False)[0]
    squares = summarise(data.x, None, full=False).on_host().scatter
    shares, owned = squares / squares.sum(), components.loadings**2
    # Constant columns say nothing about what is typical, nor small components about what leads.
    varying = np.sort(shares[shares > 0])
    typical = varying[max(len(varying) - 2, 0) // 2]
    largest = np.maximum(shares, (owned * (components.shares >= 1 / d)).max(axis=1))
    flagged = (shares >= TIMES_TYPICAL * typical) & (largest >= min(LARGE_SHARE, TIMES_TYPICAL / d))
    names = [components.columns[j] for j in np.argsort(-shares, kind="stable") if flagged[j]]
    return Dominance(components.columns, shares, owned, names, data.backend.name)

"""The methods that `stability` and `choose_k` can run again and again."""

import math
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias, get_args

import numpy as np

from arrayclust.backend.arrays import to_host
from arrayclust.common.arguments import choose, whole_number
from arrayclust.common.notes import Noted
from arrayclust.common.types import (
    BackendName,
    ColumnLike,
    CutBy,
    LinkageName,
    MetricLike,
    Standardize,
    TableLike,
)
from arrayclust.diagnostics.labelling import Fit, distances_for, fitted_columns, scaled_like
from arrayclust.distance.dissimilarity import Dissimilarity
from arrayclust.distance.intent import as_dissimilarity
from arrayclust.hierarchy.cutree import cutree
from arrayclust.hierarchy.hclust import hclust
from arrayclust.hierarchy.tree.outliers import large_clusters, large_counts
from arrayclust.hierarchy.tree.skeleton import Skeleton
from arrayclust.hierarchy.tree.tree import Tree
from arrayclust.mixture.driver import fit_mixture
from arrayclust.mixture.inputs.options import MixtureOptions
from arrayclust.mixture.result import Mixture
from arrayclust.partition.kmeans.kmeans import fit_kmeans
from arrayclust.partition.kmeans.result import KMeans
from arrayclust.partition.pam.pam import pam
from arrayclust.partition.pam.result import Medoids
from arrayclust.table.duplicates import distinct_rows
from arrayclust.table.new_rows import read_like
from arrayclust.table.table import Table, read_table

MethodName: TypeAlias = LinkageName | Literal["kmeans", "pam", "mclust"]
FITS = ("kmeans", "pam", "mclust")


@dataclass(frozen=True)
class Method:
    """A linkage or one of `FITS`, with the `options` that every run of it takes."""

    name: str
    options: dict[str, Any]
    min_size: int = 1
    by: CutBy = "height"

    @property
    def is_linkage(self) -> bool:
        return self.name not in FITS

    def tree(self, data: Table | Dissimilarity, **options: Any) -> Tree:
        return hclust(data, self.name, **self.options | options)  # type: ignore[arg-type]

    def fit(self, data: Any, k: Any, **options: Any) -> Noted[Any]:
        options = self.options | options
        if self.name == "mclust":
            return fit_mixture(data, MixtureOptions(n_components=k, **options))
        if self.name == "kmeans":
            return fit_kmeans(data, k, **options)
        return Noted(pam(data, k, **options), [])

    def like(self, whole: Mixture) -> "Method":
        """For resamples of the table that gave this mixture: its model, and no screening."""
        return replace(
            self, options=self.options | {"models": whole.model, "screens_columns": False}
        )

    def labels_of_sample(
        self, data: Table | Dissimilarity, k: list[int], share: float, weight: np.ndarray | None
    ) -> list[np.ndarray]:
        """The labels for each k, on this `share` of the rows. A tree may give fewer groups.

        With no k, those of a tree's most lasting branches.
        """
        options: dict[str, Any] = {"sample_weight": weight, "progress": False}
        if min_samples := self.options.get("min_samples"):
            options["min_samples"] = math.ceil(share * min_samples)
        if not self.is_linkage:
            return [to_host(self.fit(data, each, **options).fit.labels) for each in k]
        tree, min_size = self.tree(data, **options), math.ceil(share * self.min_size)
        if not k:
            return [cutree(tree, min_size=max(min_size, 2))]
        if not (most := most_groups(tree, min_size, self.by)):
            return [np.full(tree.n, -1)] * len(k)
        return list(cutree(tree, np.minimum(k, most), min_size=min_size, by=self.by).T)


def most_groups(tree: Tree, min_size: int, by: CutBy = "height") -> int:
    """The most groups of this size in any cut."""
    if by == "branch" and min_size > 1:
        return int(Skeleton.of(tree.linkage, tree.sample_weight, min_size).is_tip.sum())
    large = large_clusters(tree.linkage, tree.sample_weight, min_size)
    return int(large_counts(tree.linkage, large).max())


def most_distinct(data: Table | Dissimilarity, most: int) -> int:
    """The number of distinct rows, up to `most`."""
    points = data.values if isinstance(data, Table) else data.reader(None, None).space.points
    return most if (few := distinct_rows(points, None, most)) is None else len(few[0])


def read_method(
    table: TableLike | Dissimilarity,
    method: str,
    min_size: int,
    metric: MetricLike | None,
    sample_weight: ColumnLike | None,
    standardize: Standardize,
    seed: int | None,
    backend: BackendName | None,
    by: CutBy = "height",
    min_samples: int | None = None,
) -> tuple[Method, Table | Dissimilarity]:
    """The method, and the table in the form that it takes."""
    name = choose("method", method, (*get_args(LinkageName), *FITS))
    for_trees = {
        "min_size": whole_number("min_size", min_size, 1) > 1,
        "by": choose("by", by, get_args(CutBy)) != "height",
        "min_samples": min_samples is not None,
    }
    for option, is_given in for_trees.items():
        if is_given and name in FITS:
            raise ValueError(f"{option} is for a tree, but method is {name!r}.")
    options: dict[str, Any] = {"backend": backend} | ({"seed": seed} if name in FITS else {})
    if min_samples is not None:
        options["min_samples"] = min_samples
    if name not in ("kmeans", "mclust"):
        data = as_dissimilarity(table, metric, standardize, sample_weight, backend)
        return Method(name, options, min_size, by), data
    if metric is not None or isinstance(table, Dissimilarity):
        raise ValueError(
            f"{name} takes no metric or distances. Pass the table alone, or use a linkage or 'pam'."
        )
    return Method(name, options | {"standardize": standardize}), read_table(table)


def method_of(
    fit: Fit, table: TableLike | Dissimilarity, seed: int | None, backend: BackendName | None
) -> tuple[Method, Table | Dissimilarity]:
    """`read_method`, for the method that made this fit and the table as it saw it."""
    options: dict[str, Any] = {"backend": backend, "seed": seed}
    if isinstance(fit, Medoids):
        return Method("pam", options), distances_for(table, fit, None, None, None, backend)[0]
    schema, numeric = fitted_columns(fit)
    rows = read_like(table, schema)
    if isinstance(fit, KMeans):
        scaled = rows if fit._scaling is None else scaled_like(rows, fit._scaling, numeric)
        return Method("kmeans", options), scaled
    # Each column is read as the fit read it, whichever of its values a resample has.
    options |= {
        "types": fit._distribution.coding,
        "two_valued": "number",
        "standardize": fit._scaling or False,
        "prior": fit._prior,
        "noise": fit._distribution.noise_widths is not None,
        "noise_volume": fit._noise_volume,
    }
    return Method("mclust", options), rows

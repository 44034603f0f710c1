"""A fit in place of labels: its labels, and the table as that fit measured it."""

from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from arrayclust.backend.arrays import put
from arrayclust.backend.selection import backend_of
from arrayclust.common.types import BackendName, ColumnLike, MetricLike, Standardize, TableLike
from arrayclust.distance.dissimilarity import Dissimilarity
from arrayclust.distance.dist import dist_of
from arrayclust.distance.intent import as_dissimilarity
from arrayclust.distance.metrics import FUNCTION, metric_name
from arrayclust.hierarchy.tree.tree import Tree
from arrayclust.mixture.result import Mixture
from arrayclust.partition.kmeans.result import KMeans
from arrayclust.partition.pam.result import Medoids
from arrayclust.results.base import Result
from arrayclust.table.labels import read_labels
from arrayclust.table.new_rows import read_like
from arrayclust.table.row_names import UNNAMED, RowNames, refuse_misaligned
from arrayclust.table.scaling import Scaling
from arrayclust.table.table import Schema, Table

Fit: TypeAlias = KMeans | Medoids | Mixture
Labels: TypeAlias = ColumnLike | Fit


class Scaled(NamedTuple):
    """What `standardize` did to the columns."""

    standardized: bool | None
    logged: list[Any]

    @classmethod
    def of(cls, result: Fit | Tree | Dissimilarity) -> "Scaled":
        return cls(result.standardized, result.logged)


def read_groups(
    given: Labels, what: str, n: int | None = None, rows: RowNames = UNNAMED
) -> tuple[np.ndarray, list[Any], RowNames]:
    """`read_labels`, which also takes a fit."""
    if isinstance(given, Fit):
        codes, groups, _ = read_labels(given.labels, what, n)
        try:
            refuse_misaligned(what, own := RowNames(given.names), rows)
        except ValueError:
            raise ValueError(
                f"{what} was fitted to these rows in another order. Pass the table as it was "
                "fitted, or the labels from .predict(table)."
            ) from None
        return codes, groups, own
    if isinstance(given, Result) and (isinstance(given, Tree) or hasattr(given, "labels")):
        advice = "cutree(tree, k)" if isinstance(given, Tree) else "its .labels"
        raise TypeError(f"{what} cannot be a {type(given).__name__}. Pass {advice}.")
    return read_labels(given, what, n, rows)


def weights_for(labels: Labels | None, sample_weight: ColumnLike | None) -> ColumnLike | None:
    """The weights that were given, or else those of a fit."""
    if sample_weight is None and isinstance(labels, Fit):
        return labels.sample_weight
    return sample_weight


def fitted_columns(fit: KMeans | Mixture) -> tuple[Schema, list[int]]:
    """The columns of a fit, and the positions of those that its scaling is for."""
    if isinstance(fit, KMeans):
        return fit._schema, list(range(len(fit.columns)))
    return fit._distribution.coding.schema, fit._distribution.coding.numeric


def distances_for(
    table: TableLike | Dissimilarity,
    labels: Labels | None,
    metric: MetricLike | None,
    standardize: Standardize | None,
    sample_weight: ColumnLike | None,
    backend: BackendName | None,
) -> tuple[Dissimilarity, Scaled]:
    """The distances that the arguments ask for, and how their columns are scaled.

    Where `labels` is a fit, it supplies the columns, and whatever the arguments leave open.
    """
    are_given = isinstance(table, Dissimilarity) or (
        metric is not None and metric_name(metric, "precomputed") == "precomputed"
    )
    if isinstance(labels, Medoids) and labels._examples is None and not are_given:
        metric, are_given = metric or "precomputed", True
    if are_given or not isinstance(labels, Fit):
        found = as_dissimilarity(table, metric, standardize or False, sample_weight, backend)
        return found, Scaled.of(found)
    if isinstance(labels, Medoids):
        examples = labels._examples
        assert examples is not None
        is_own = metric is None or (
            isinstance(metric, str) and metric_name(metric) == labels.metric
        )
        if is_own and standardize is None:
            return examples._of_table(table), Scaled.of(labels)
        if is_own and labels.metric in ("minkowski", FUNCTION):
            raise ValueError("To scale this fit's distances anew, pass dist(table, ...) itself.")
        schema, scaling, usual = examples._schema, examples._scaling, labels.metric
        numeric = list(range(len(schema.columns)))
    else:
        (schema, numeric), scaling = fitted_columns(labels), labels._scaling
        has_gaps = isinstance(labels, Mixture) and labels._missing.any()
        usual = "gower" if has_gaps or len(numeric) < len(schema.columns) else "euclidean"
    rows, metric = read_like(table, schema), metric or usual
    if isinstance(labels, Mixture):
        rows = labels._distribution.coding.scored(rows)
    # A table of another length is refused where the labels are read, with a better message.
    if rows.shape[0] == labels.labels.shape[0]:
        sample_weight = weights_for(labels, sample_weight)
    if standardize is None and scaling is not None and metric_name(metric) != "gower":
        scaled = scaled_like(rows, scaling, numeric)
        return dist_of(scaled, metric, None, False, sample_weight, backend), Scaled.of(labels)
    if standardize is None:
        takes_logs = labels.logged and not isinstance(labels, Mixture)
        standardize = "log" if takes_logs else labels.standardized
    found = dist_of(rows, metric, None, standardize or False, sample_weight, backend)
    return found, Scaled.of(found)


def scaled_like(table: Table, scaling: Scaling, numeric: list[int]) -> Table:
    where = backend_of(table.values)
    values, columns = table.values + 0, where.asarray(np.array(numeric))
    put(values, columns, scaling.apply(where.xp.take(values, columns, axis=1)), 1)
    return replace(table, values=values, borrowed=False)

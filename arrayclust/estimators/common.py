"""What the estimators share."""

from dataclasses import replace
from typing import Any

import numpy as np
from array_api_compat import is_cupy_array
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from arrayclust.backend.arrays import Array, to_host
from arrayclust.backend.selection import is_backend_array
from arrayclust.backend.tensors import as_array
from arrayclust.common.types import ColumnLike, TableLike
from arrayclust.estimators.days import ReadsDays, in_days
from arrayclust.table.columns import Column
from arrayclust.table.dense import densified
from arrayclust.table.frames import as_frame, row_names, with_vectors_spread
from arrayclust.table.misreading.file_layout import index_and_data, refuse_misread
from arrayclust.table.numeric import measurements
from arrayclust.table.row_names import refuse_misaligned
from arrayclust.table.table import Schema, Table, read_table, refuse_result

# float32 is not converted here, because whitening needs the precision of the input.
FLOATS = [np.float64, np.float32]


class TakesSparse:
    """A mixin for the tag which says that sparse matrices are taken. They are made dense."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        is_given = getattr(self, "metric", None) == "precomputed"
        tags.input_tags.pairwise, tags.input_tags.sparse = is_given, not is_given
        return tags


def checked_array(name: str, given: Any, shape: tuple[int | None, ...]) -> np.ndarray:
    """A parameter or attribute as finite float64 on the host. A length of None may be any."""
    given = densified(as_array(given))
    try:
        values = np.array(to_host(given) if is_backend_array(given) else given, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be an array of numbers. {error}") from None
    pairs = zip(shape, values.shape, strict=False)
    if values.ndim != len(shape) or any(length not in (None, own) for length, own in pairs):
        wanted = str(shape).replace("None", "any")
        raise ValueError(f"{name} must have the shape {wanted}, but has {values.shape}.")
    if not np.isfinite(values).all():
        raise ValueError(f"{name} must be finite, but has missing or infinite values.")
    return values


def seed_of(estimator: BaseEstimator) -> int:
    return int(check_random_state(estimator.random_state).randint(2**31 - 1))


def checked_rows(estimator: BaseEstimator, data: TableLike, **options: Any) -> Array:
    """scikit-learn's checks, on the columns that hold data, with our messages about text."""
    reset = options.pop("reset", True)
    known = () if reset else getattr(estimator, "feature_names_in_", ())
    refuse_result(data)
    if reset and isinstance(estimator, ReadsDays):
        estimator._times = {}
    if is_cupy_array(data := densified(as_array(data))):
        return _checked_on_gpu(estimator, data, reset=reset)
    if (frame := as_frame(data)) is not None:
        if not (is_series := not hasattr(data, "columns")):
            data = frame.to_native()
        if len(columns := index_and_data(frame, set(known))[1]) < len(frame.columns):
            data = (frame := frame.select(columns)).to_native()
        if (spread := with_vectors_spread(frame)) is not frame:
            # To a pipeline, a column of vectors is one feature.
            validate_data(estimator, frame.to_native(), skip_check_array=True, reset=reset)
            days = in_days(estimator, spread.to_native(), spread, reset=reset)
            return check_array(days, dtype=FLOATS, estimator=estimator, **options)
        frame = None if is_series else frame
    days = in_days(estimator, data, frame, reset=reset)
    try:
        # A frame of sparse columns comes out as a sparse matrix.
        rows = validate_data(
            estimator, days, dtype=FLOATS, accept_sparse=True, reset=reset, **options
        )
    except ValueError:
        if frame is not None:
            try:
                read_table(data)
            except TypeError as error:
                raise ValueError(str(error)) from None
        raise
    rows = densified(rows)
    if frame is not None and reset:
        whole = [dtype.is_integer() for dtype in frame.schema.values()]
        read = [
            Column(name, resolution=0.0 if is_whole else 2.0**-52)
            for name, is_whole in zip(columns, whole, strict=True)
        ]
        refuse_misread(frame, read, rows)
    return rows


def _checked_on_gpu(estimator: BaseEstimator, x: Array, *, reset: bool) -> Array:
    """scikit-learn checks such an array only under a global setting, so our own checks stand in."""
    if x.ndim != 2:
        raise ValueError(f"X needs 2 dimensions, rows and columns, but has shape {x.shape}.")
    validate_data(estimator, x, skip_check_array=True, reset=reset)
    values = measurements(read_table(x, keeps_float32=True), type(estimator).__name__)
    return x if x.dtype in FLOATS else values


def refuse_misaligned_weights(data: TableLike, weights: ColumnLike | None) -> None:
    table, given = as_frame(data), as_frame(weights)
    if table is not None and given is not None and len(table) == len(given):
        names = row_names(table, index_and_data(table)[0])
        refuse_misaligned("sample_weight", row_names(given, []), names)


def new_rows(estimator: BaseEstimator, x: TableLike) -> Array:
    check_is_fitted(estimator)
    return checked_rows(estimator, x, reset=False)


def named(estimator: BaseEstimator, x: Array, *, keeps_float32: bool = False) -> Table:
    """The rows with their original column names, so that the wrapped result has them too."""
    table = read_table(x, keeps_float32=keeps_float32)
    if isinstance(estimator, ReadsDays):
        columns = tuple(
            replace(estimator._times.get(j, c), name=j) for j, c in enumerate(table.columns)
        )
        table = replace(table, schema=Schema(columns))
    # A column of vectors has one name for all its entries.
    if len(getattr(estimator, "feature_names_in_", ())) != x.shape[1]:
        return table
    pairs = zip(table.columns, estimator.feature_names_in_, strict=True)
    return replace(table, schema=Schema(tuple(replace(c, name=name) for c, name in pairs), True))

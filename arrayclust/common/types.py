"""The types of the public arguments."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike


class Shaped(Protocol):
    """An array or a data frame, of any library."""

    @property
    def shape(self) -> Any: ...


TableLike: TypeAlias = Shaped | ArrayLike | Sequence[Any] | Mapping[Any, Any]
# One label, weight or other value for each row.
ColumnLike: TypeAlias = Shaped | ArrayLike | Sequence[Any]
# A pandas, polars or pyarrow table. None of them need be installed, so none is named.
Frame: TypeAlias = Any

BackendName: TypeAlias = Literal["numpy", "cupy", "auto"]
ScalingMethod: TypeAlias = Literal["standard", "range", "robust", "log"]
Standardize: TypeAlias = bool | ScalingMethod
# For a mixture: a type, or a list of ordered levels, for any of the columns.
ColumnTypes: TypeAlias = Literal["auto", "numeric"] | Mapping[Any, str | Sequence[Any]]
LinkageName: TypeAlias = Literal[
    "single",
    "complete",
    "average",
    "weighted",
    "mcquitty",
    "ward",
    "ward.D2",
    "ward.D",
    "centroid",
    "median",
]
# A name from `distance.metrics.METRICS`, which is the one list of them; or a function of two rows.
MetricLike: TypeAlias = str | Callable[[np.ndarray, np.ndarray], float]
CutBy: TypeAlias = Literal["height", "branch"]

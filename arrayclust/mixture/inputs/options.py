"""The arguments of `mclust`, as the code that runs it again and again passes them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

from numpy.typing import ArrayLike

from arrayclust.common.types import BackendName, ColumnLike, ColumnTypes, Standardize
from arrayclust.mixture.columns.coding import Coding
from arrayclust.table.scaling import Scaling

EM_TOL, EM_MAX_ITER = 1e-5, 1000


@dataclass(frozen=True, kw_only=True)
class MixtureOptions:
    """They are as in `mclust`, and not yet checked.

    To repeat a fit, `standardize` may be its scaling and `types` its coding.
    Without `screens_columns`, nothing is refused for being scarce, repeated or ambiguous. That is
    for a part of a table that was accepted whole.
    """

    n_components: int | Iterable[int] | None = None
    models: str | Iterable[str] | None = None
    criterion: Literal["bic", "icl"] = "bic"
    prior: bool | Mapping[str, ArrayLike] | None = None
    noise: bool | ColumnLike | None = None
    noise_volume: float | None = None
    init: ColumnLike | None = None
    n_init: int | Literal["auto"] = "auto"
    tol: float = EM_TOL
    max_iter: int = EM_MAX_ITER
    sample_weight: ColumnLike | None = None
    standardize: Standardize | Scaling = False
    types: ColumnTypes | Coding = "auto"
    two_valued: Literal["category", "number"] = "category"
    seed: int | None = 0
    backend: BackendName | None = None
    progress: bool | None = None
    screens_columns: bool = True

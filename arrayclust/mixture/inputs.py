"""Reading and checking `mclust`'s table and its arguments about rows."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from array_api_compat import array_namespace

from arrayclust.backend.arrays import Array, down_rows, first_true, to_host
from arrayclust.backend.chunks import beside
from arrayclust.backend.gpu import Effort
from arrayclust.common.arguments import whole_numbers
from arrayclust.common.types import BackendName, ColumnLike, Standardize, TableLike
from arrayclust.kernels.work import mixture_work
from arrayclust.mixture.noise import GUESSED_SHARE, noise_mask
from arrayclust.table.labels import read_labels
from arrayclust.table.numeric import measurements
from arrayclust.table.prepare import Prepared, prepare
from arrayclust.table.scaling import is_constant
from arrayclust.table.table import Table

# Variances, and their products with counts, must stay within float64.
WIDEST_RANGE = 1e130

# A default search is about one pass of so many components over all rows, and so many GPU calls.
SEARCHED_COMPONENTS, SEARCH_CALLS = 150, 20_000


@dataclass(frozen=True, kw_only=True)
class Request(Prepared):
    """The prepared table, with `mclust`'s checked arguments about rows and sizes.

    The starting `labels` are on `backend`. `noise_share` is the noise's starting proportion, or 0
    without noise. `not_noise` marks the rows that start outside the noise, if the caller chose
    them.
    """

    total_weight: float
    sizes: list[int]
    labels: Array | None
    noise_share: float
    not_noise: np.ndarray | None

    @property
    def log_unit(self) -> float:
        """What scaling the columns has added to the log density of each row."""
        return 0.0 if self.scaling is None else float(np.log(self.scaling.spread).sum())


def read_request(
    data: TableLike,
    n_components: int | Iterable[int] | None,
    init: ColumnLike | None,
    noise: bool | ColumnLike | None,
    sample_weight: ColumnLike | None,
    standardize: Standardize,
    backend: BackendName | None,
) -> Request:
    prepared = prepare(data, _varying_measurements, backend, standardize, sample_weight, _effort)
    table, n, weights = prepared.table, prepared.x.shape[0], prepared.host_weight
    total = float(n if weights is None else weights.sum())
    if not 2 <= total < 1e30:
        raise ValueError(
            f"sample_weight sums to {total:g}, but weights count as rows in BIC. Scale them to sum "
            "to the number of observations."
        )
    noise = bool(noise) if isinstance(noise, np.bool_) else noise
    is_noise = (
        None if noise is None or isinstance(noise, bool) else noise_mask(noise, n, table.rows)
    )
    labels = None if init is None else _read_init(init, table, is_noise, n_components)
    if labels is not None and labels.min() < 0:
        if noise is False:
            raise ValueError("init marks rows as noise with -1, but noise=False.")
        is_noise = labels < 0
    share = (
        GUESSED_SHARE * (noise is True) if is_noise is None else np.average(is_noise, 0, weights)
    )
    return Request(
        **vars(prepared),
        total_weight=total,
        sizes=_read_sizes(n_components, bool(share)) if labels is None else [int(labels.max()) + 1],
        labels=beside(prepared.x, labels),
        noise_share=float(share),
        not_noise=None if is_noise is None else ~is_noise,
    )


def _effort(n: int, d: int) -> Effort:
    """Of a usual search, by which "auto" chooses. Full covariances make wide rows dearer still."""
    return Effort(mixture_work(n, SEARCHED_COMPONENTS, d) * (1 + d / 16), SEARCH_CALLS, copies=5)


def _varying_measurements(table: Table) -> Array:
    xp = array_namespace(x := measurements(table, "mclust"))
    if x.shape[0] < 2:
        raise ValueError("A mixture needs at least 2 rows, but there is only 1.")
    low, high = to_host(xp.stack([down_rows(xp.min, x), down_rows(xp.max, x)]))
    half = high / 2 - low / 2
    if at := first_true(is_constant(low, high)):
        raise ValueError(
            f"{table.columns[at[0]]} is constant, so its variance is 0 and no Gaussian fits it. "
            "Leave it out."
        )
    if at := first_true((half > WIDEST_RANGE) | (half < 1 / WIDEST_RANGE)):
        raise ValueError(
            f"{table.columns[at[0]]} has a range of about {half[at]:.0e}, so float64 cannot hold "
            "its variances. Rescale it."
        )
    return x


def _read_sizes(given: int | Iterable[int] | None, has_noise: bool) -> list[int]:
    least = 0 if has_noise else 1
    return whole_numbers("n_components", range(least, 10) if given is None else given, least)


def _read_init(
    given: ColumnLike, table: Table, is_noise: np.ndarray | None, sizes: int | Iterable[int] | None
) -> np.ndarray:
    """Starting labels from 0, with -1 for noise."""
    codes, levels, _ = read_labels(given, "init", table.values.shape[0], table.rows)
    codes -= levels[0] == -1
    if is_noise is not None:
        codes[is_noise] = -1
    if not (groups := np.unique(codes[codes >= 0])).size:
        raise ValueError("init marks every row as noise. Give some rows a label from 0 up.")
    if sizes is not None and len(groups) not in (asked := _read_sizes(sizes, True)):
        raise ValueError(
            f"init has {len(groups)} different labels, but n_components asks for {asked}. "
            "Leave n_components out, or make them agree."
        )
    return np.where(codes < 0, -1, np.searchsorted(groups, codes))

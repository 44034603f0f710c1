"""Reading and checking `mclust`'s table and its arguments about rows."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from array_api_compat import array_namespace

from arrayclust.backend.arrays import Array, down_rows, first_true, to_host
from arrayclust.backend.chunks import beside
from arrayclust.backend.gpu import Effort
from arrayclust.common.arguments import whole_numbers
from arrayclust.common.types import BackendName, ColumnLike, Standardize, TableLike
from arrayclust.kernels.work import mixture_work
from arrayclust.mixture.coding import Coding, learn_coding
from arrayclust.mixture.margins import Margins
from arrayclust.mixture.noise import GUESSED_SHARE, noise_mask
from arrayclust.table.labels import read_labels
from arrayclust.table.numeric import refuse_dates, without_infinity
from arrayclust.table.prepare import Prepared, prepare
from arrayclust.table.scaling import Scaling, extremes, is_constant, learn_scaling, scaling_method
from arrayclust.table.table import Table

# Variances, and their products with counts, must stay within float64.
WIDEST_RANGE = 1e130

# A category with over so many levels needs this many rows for each, on average.
FEW_LEVELS, ROWS_PER_LEVEL = 20, 3

# A default search is about one pass of so many components over all rows, and so many GPU calls.
SEARCHED_COMPONENTS, SEARCH_CALLS = 150, 20_000


class DegenerateError(ValueError):
    """The likelihood has no maximum on this table, though with a prior it would."""


@dataclass(frozen=True, kw_only=True)
class Request(Prepared):
    """The prepared table, with `mclust`'s checked arguments about rows and sizes.

    `x` has the rows as `coding` gives them, and `scaling` and `ranges` are of their numbers only.
    `missing` counts the missing cells of each column of `x`.

    The starting `labels` are on `backend`. `noise_share` is the noise's starting proportion, or 0
    without noise. `not_noise` marks the rows that start outside the noise, if the caller chose
    them.
    """

    coding: Coding
    unscaled: Array
    ranges: np.ndarray
    missing: np.ndarray
    total_weight: float
    sizes: list[int]
    labels: Array | None
    noise_share: float
    not_noise: np.ndarray | None

    @property
    def is_mixed(self) -> bool:
        return bool(self.coding.cells or self.missing.any())

    @property
    def log_units(self) -> np.ndarray:
        """What scaling each column has added to the log density of a row that has it."""
        logs = np.zeros(self.x.shape[1])
        if self.scaling is not None:
            logs[: self.coding.d] = np.log(self.scaling.spread)
        return logs


def read_request(
    data: TableLike,
    n_components: int | Iterable[int] | None,
    init: ColumnLike | None,
    noise: bool | ColumnLike | None,
    sample_weight: ColumnLike | None,
    standardize: Standardize,
    two_valued: bool,
    backend: BackendName | None,
    may_be_constant: bool = False,
) -> Request:
    method = scaling_method(standardize)
    prepared = prepare(data, mixture_cells, backend, False, sample_weight, _effort)
    coding, ranges, missing = _read_columns(prepared, two_valued, may_be_constant)
    x = unscaled = coding.rows(prepared.x)
    scaling = None
    if method is not None and (d := coding.d):
        scaling = learn_scaling(x[:, :d], method, prepared.weight)
        parts = zip((scaling.centre, scaling.residue, scaling.spread), (0.0, 0.0, 1.0), strict=True)
        kept = (np.append(own, np.full(len(coding.cells), same)) for own, same in parts)
        x, ranges = Scaling(*kept).apply(x), ranges / scaling.spread
    prepared = replace(prepared, x=x, scaling=scaling)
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
        coding=coding,
        unscaled=unscaled,
        ranges=ranges,
        missing=missing,
        total_weight=total,
        sizes=_read_sizes(n_components, bool(share)) if labels is None else [int(labels.max()) + 1],
        labels=beside(prepared.x, labels),
        noise_share=float(share),
        not_noise=None if is_noise is None else ~is_noise,
    )


def refuse_scarce_columns(request: Request, margins: Margins, has_prior: bool) -> None:
    """Raise for a column with too few rows for its parameters, which would decide the size."""
    coding, total, largest = request.coding, request.total_weight, max(request.sizes)
    observed, columns = margins.observed, coding.columns
    for j, levels in enumerate(coding.sizes, coding.d):
        if levels > FEW_LEVELS and ROWS_PER_LEVEL * levels > observed[j]:
            raise ValueError(
                f"{columns[j]} has {levels:,} levels in {observed[j]:,.0f} rows, too many for a "
                "mixture to estimate. Leave it out if it names the rows, or group its levels."
            )
    least = min(total / 2, 2 * largest + 4)
    if (
        largest > 1
        and coding.d
        and not has_prior
        and (at := first_true(observed[: coding.d] < least))
    ):
        raise ValueError(
            f"{columns[at[0]]} has only {observed[at]:g} values in {total:,.0f} rows, so "
            f"{largest} components could fit them exactly. Leave it out, or pass prior=True."
        )


def _effort(n: int, d: int) -> Effort:
    """Of a usual search, by which "auto" chooses. Full covariances make wide rows dearer still."""
    return Effort(mixture_work(n, SEARCHED_COMPONENTS, d) * (1 + d / 16), SEARCH_CALLS, copies=5)


def mixture_cells(table: Table) -> Array:
    refuse_dates(table, "a mixture")
    return without_infinity(table)


def _read_columns(
    prepared: Prepared, two_valued: bool, may_be_constant: bool
) -> tuple[Coding, np.ndarray, np.ndarray]:
    """The coding, the ranges of its numbers, and the missing cells in each of its columns."""
    xp, x, table = array_namespace(prepared.x), prepared.x, prepared.table
    if x.shape[0] < 2:
        raise ValueError("A mixture needs at least 2 rows, but there is only 1.")
    ends = to_host(xp.stack([down_rows(xp.min, x), down_rows(xp.max, x)]))
    missing = np.zeros(x.shape[1], dtype=np.int64)
    if np.isnan(ends).any():
        ends, missing = extremes(x), to_host(xp.count_nonzero(xp.isnan(x), axis=0))
    if at := first_true(missing == x.shape[0]):
        raise ValueError(f"{table.columns[at[0]]} is wholly empty. Leave it out.")
    # Two values that differ only by rounding are one.
    has_levels = [c.is_coded or (two_valued and c.kind == "boolean") for c in table.columns]
    constant = is_constant(*ends) & ~np.array(has_levels)
    if not may_be_constant and (at := first_true(constant)):
        raise DegenerateError(
            f"{table.columns[at[0]]} is constant, so its variance is 0 and no Gaussian fits it. "
            "Leave it out."
        )
    coding = learn_coding(table.schema, x, ends, two_valued)
    half = (ends[1] / 2 - ends[0] / 2)[coding.numeric]
    is_beyond = ((half > WIDEST_RANGE) | (half < 1 / WIDEST_RANGE)) & ~constant[coding.numeric]
    if coding.d and (at := first_true(is_beyond)):
        raise ValueError(
            f"{coding.columns[at[0]]} has a range of about {half[at]:.0e}, so float64 cannot hold "
            "its variances. Rescale it."
        )
    return coding, 2 * half, missing[[*coding.numeric, *coding.cells]]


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

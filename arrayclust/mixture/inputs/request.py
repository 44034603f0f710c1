"""Reading and checking `mclust`'s table and its arguments about rows."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from arrayclust.backend.arrays import Array, down_rows, first_true, to_host
from arrayclust.backend.chunks import beside, take_rows
from arrayclust.backend.gpu import Effort
from arrayclust.backend.namespace import array_namespace
from arrayclust.common.arguments import choose, whole_numbers
from arrayclust.common.types import ColumnTypes, Standardize, TableLike
from arrayclust.kernels.work import mixture_work
from arrayclust.mixture.columns.coding import Coding
from arrayclust.mixture.columns.types import categories_of, read_typed, scales_of
from arrayclust.mixture.inputs.options import MixtureOptions
from arrayclust.mixture.model.noise import GUESSED_SHARE, checked_volume, noise_mask
from arrayclust.mixture.regularisers.prior import prior_values
from arrayclust.table.labels import read_labels
from arrayclust.table.numeric import without_infinity
from arrayclust.table.prepare import Prepared, prepare
from arrayclust.table.scaling import Scaling, extremes, is_constant, learn_scaling, scaling_method
from arrayclust.table.table import Table
from arrayclust.table.weights import are_copies

# Variances, and their products with counts, must stay within float64.
WIDEST_RANGE = 1e130

# Weights with fractions may be counts, as of a histogram's bins, if their mean is over this and as
# a survey's they would be worth fewer than so many rows.
HEAVY, FEWEST_SURVEYED = 2, 200
# A few heavy rows do not undo the evidence of the rest, which counts for at least 1 / this.
MOST_UNEVEN = 10
# Weights that are typically under this are shares of an unknown number of rows.
LIGHT = 0.1

# A category with over so many levels needs this many rows for each, on average.
MOST_THIN_LEVELS, ROWS_PER_LEVEL = 20, 3

# A default search is about one pass of so many components over all rows, and so many GPU calls.
SEARCHED_COMPONENTS, MIXTURE_CALLS = 150, 20_000


class DegenerateError(ValueError):
    """The likelihood has no maximum on this table, though with a prior it would."""


@dataclass(frozen=True, kw_only=True)
class Request(Prepared):
    """The prepared table, with `mclust`'s checked arguments about rows and sizes.

    `values` has all the table's rows, `unscaled` the same as `coding` gives them, and
    `sample_weight` their weights as given. `log_factor` is the sum of `coding.log_factors`.
    `x` and `weight` are what is fitted: without the wholly empty rows, scaled, and counted as rows.
    `scaling` and `ranges` are of the numbers only. `missing` counts each column's missing cells.

    The starting `labels` are on `backend`. `noise_share` is the noise's starting proportion, or 0
    without noise. `not_noise` marks the rows that start outside the noise, if the caller chose
    them.
    """

    sample_weight: np.ndarray | None
    coding: Coding
    values: Array
    unscaled: Array
    log_factor: float
    # Whether numbers were taken as they stand, with no look at their values.
    is_unjudged: bool
    ranges: np.ndarray
    missing: np.ndarray
    total_weight: float
    sizes: list[int]
    prior: dict[str, np.ndarray] | None
    labels: Array | None
    noise_share: float
    noise_volume: float | None
    not_noise: np.ndarray | None

    @property
    def is_mixed(self) -> bool:
        return bool(self.coding.level_count or self.missing.any())

    @property
    def blur(self) -> np.ndarray:
        """Of the scaled numbers."""
        return self.coding.blur / (1.0 if self.scaling is None else self.scaling.spread**2)

    @property
    def log_units(self) -> np.ndarray:
        """What scaling each column has added to the log density of a row that has it."""
        logs = np.zeros(self.x.shape[1])
        if self.scaling is not None:
            logs[: self.coding.d] = np.log(self.scaling.spread)
        return logs


def read_request(
    data: TableLike, options: MixtureOptions, *, may_be_constant: bool = False
) -> Request:
    earlier = options.types if isinstance(options.types, Coding) else None
    table, asked = read_typed(data, _types(options))
    prepared = prepare(
        table, without_infinity, options.backend, False, options.sample_weight, _effort
    )
    values = prepared.x
    ends, missing = _extent(values, table)
    coding = _categories(prepared, ends, asked, options, may_be_constant=may_be_constant)
    labels, is_noise = _read_start(options, table)
    weights = prepared.host_weight
    if (kept := _rows_with_values(values, missing)) is not None:
        # A wholly empty row says nothing, so it is labelled but is no part of the fit.
        values = take_rows(values, kept)
        weights, labels, is_noise = (
            None if own is None else own[kept] for own in (weights, labels, is_noise)
        )
    labels = None if labels is None else _numbered(labels, options.n_components)
    weights = None if weights is None else _as_rows(weights, may_refuse=options.screens_columns)
    weight = beside(values, weights)
    if earlier is None:
        takes_logs = isinstance(options.standardize, str) and options.standardize == "log"
        scales = scales_of(coding, values, weight, ends, asked, takes_logs=takes_logs)
    else:
        scales = earlier.scales
    coding = replace(coding, scales=scales)
    unscaled = coding.rows(prepared.x)
    x = unscaled if kept is None else take_rows(unscaled, kept)
    ranges, log_factor = np.ptp(ends[:, coding.numeric], axis=0), 0.0
    if scales:
        ranges = np.ptp(extremes(x[:, : coding.d]), axis=0)
        for i, j in enumerate(coding.numeric):
            ranges[i] = scales[j].width(ranges[i]) if j in scales else ranges[i]
        factors = coding.log_factors(values)
        log_factor = float(to_host(factors if weight is None else factors * weight).sum())
    if (scaling := _scaling(options.standardize, x, coding.d, weight)) is not None:
        parts = zip((scaling.centre, scaling.residue, scaling.spread), (0.0, 0.0, 1.0), strict=True)
        padded = (np.append(own, np.full(len(coding.sizes), same)) for own, same in parts)
        x, ranges = Scaling(*padded).apply(x), ranges / scaling.spread
    if is_noise is not None:
        noise_share = float(np.average(is_noise, weights=weights))
    else:
        noise_share = GUESSED_SHARE if options.noise else 0.0
    if is_noise is not None and not noise_share:
        raise ValueError("noise marks only wholly empty rows. Mark others, or pass noise=True.")
    if options.noise_volume is not None and not noise_share:
        raise ValueError("noise_volume needs a noise component. Add noise=True.")
    if labels is None:
        sizes = _read_sizes(options.n_components, has_noise=noise_share > 0)
    else:
        sizes = [int(labels.max()) + 1]
    return Request(
        table=prepared.table,
        backend=prepared.backend,
        x=x,
        scaling=scaling,
        weight=weight,
        host_weight=weights,
        sample_weight=prepared.host_weight,
        coding=coding,
        values=prepared.x,
        unscaled=unscaled,
        log_factor=log_factor,
        is_unjudged=any(asked[j] == "numeric" for j in coding.numeric),
        ranges=ranges,
        missing=missing[[*coding.numeric, *coding.cells]],
        total_weight=float(x.shape[0] if weights is None else weights.sum()),
        sizes=sizes,
        prior=prior_values(options.prior),
        labels=beside(x, labels),
        noise_share=noise_share,
        noise_volume=checked_volume(options.noise_volume),
        not_noise=None if is_noise is None else ~is_noise,
    )


def _rows_with_values(x: Array, missing: np.ndarray) -> np.ndarray | None:
    """The numbers of the rows that are not wholly empty; None if that is all of them."""
    xp = array_namespace(x)
    if not missing.all() or not (is_empty := to_host(xp.all(xp.isnan(x), axis=1))).any():
        return None
    return np.flatnonzero(~is_empty)


def _as_rows(weights: np.ndarray, *, may_refuse: bool) -> np.ndarray:
    """The weights as numbers of rows, which is how the likelihood and BIC count them."""
    total, mean, shares = weights.sum(), weights.mean(), weights / weights.max()
    # Divided by this, they sum to the rows that they are worth as evidence (Kish 1965).
    typical = weights.max() * (shares @ shares) / shares.sum()
    if typical > 1 and not are_copies(weights):
        if may_refuse and mean > HEAVY and total / typical < FEWEST_SURVEYED:
            raise ValueError(
                f"sample_weight has fractions and sums to {total:,.0f} over {len(weights):,} rows. "
                "If the weights are counts, round them. If they weigh a sample, divide them by "
                "their mean."
            )
        return weights / max(min(typical, MOST_UNEVEN * mean), 1)
    if not 2 <= total < 1e30 or (may_refuse and typical < LIGHT):
        raise ValueError(
            f"sample_weight sums to {total:g}, but weights count as rows in BIC. Divide them by "
            "their mean, or scale them to sum to the number of observations."
        )
    return weights


def _scaling(
    given: Standardize | Scaling, x: Array, d: int, weight: Array | None
) -> Scaling | None:
    if isinstance(given, Scaling):
        return given
    # The scales have taken any logarithms.
    method = "standard" if scaling_method(given) == "log" else scaling_method(given)
    return learn_scaling(x[:, :d], method, weight) if method and d else None


def refuse_scarce_columns(request: Request, observed: np.ndarray) -> None:
    """Raise for a column with too few `observed` rows for its parameters."""
    coding, total, largest = request.coding, request.total_weight, max(request.sizes)
    columns = coding.columns
    for j, levels in enumerate(coding.sizes, coding.d):
        if levels > MOST_THIN_LEVELS and ROWS_PER_LEVEL * levels > observed[j]:
            raise ValueError(
                f"{columns[j]} has {levels:,} levels in {observed[j]:,.0f} rows, too many for a "
                "mixture to estimate. Leave it out if it names the rows, or group its levels."
            )
    least = min(total / 2, 2 * largest + 4)
    if (
        largest > 1
        and coding.d
        and request.prior is None
        and (at := first_true(observed[: coding.d] < least))
    ):
        raise ValueError(
            f"{columns[at[0]]} has only {observed[at]:g} values in {total:,.0f} rows, so "
            f"{largest} components could fit them exactly. Leave it out, or pass prior=True."
        )


def _effort(n: int, d: int) -> Effort:
    """Of a usual search, by which "auto" chooses. Full covariances make wide rows dearer still."""
    return Effort(mixture_work(n, SEARCHED_COMPONENTS, d) * (1 + d / 16), MIXTURE_CALLS, copies=5)


def _types(options: MixtureOptions) -> ColumnTypes:
    if isinstance(options.types, Coding):
        coding = options.types
        names = [column.name for column in coding.schema.columns]
        return {name: "nominal" if j in coding.cells else "auto" for j, name in enumerate(names)}
    # These are given in the columns' own units, so the columns must stay in them.
    prior = options.prior if isinstance(options.prior, Mapping) else {}
    has_units = options.noise_volume is not None or "mean" in prior or "scale" in prior
    return "numeric" if has_units and options.types == "auto" else options.types


def _extent(x: Array, table: Table) -> tuple[np.ndarray, np.ndarray]:
    """Each column's extremes, and its missing cells."""
    xp = array_namespace(x)
    if x.shape[0] < 2:
        raise ValueError("A mixture needs at least 2 rows, but there is only 1.")
    ends = to_host(xp.stack([down_rows(xp.min, x), down_rows(xp.max, x)]))
    missing = np.zeros(x.shape[1], dtype=np.int64)
    if np.isnan(ends).any():
        ends, missing = extremes(x), to_host(xp.count_nonzero(xp.isnan(x), axis=0))
    if at := first_true(missing == x.shape[0]):
        raise DegenerateError(f"{table.columns[at[0]]} is wholly empty. Leave it out.")
    return ends, missing


def _categories(
    prepared: Prepared,
    ends: np.ndarray,
    asked: list[str],
    options: MixtureOptions,
    *,
    may_be_constant: bool,
) -> Coding:
    """A coding with no scales yet, whose numbers can all be fitted."""
    table = prepared.table
    is_on = choose("two_valued", options.two_valued, ("category", "number")) == "category"
    # A column that is given a type by its name keeps that type.
    by_name = isinstance(options.types, Mapping)
    two_valued = [is_on and not (by_name and type_ != "auto") for type_ in asked]
    has_levels = [
        column.is_coded or type_ == "nominal" or (may_be_flag and column.kind == "boolean")
        for column, type_, may_be_flag in zip(table.columns, asked, two_valued, strict=True)
    ]
    # Two values that differ only by rounding are one.
    constant = is_constant(*ends) & ~np.array(has_levels)
    if not may_be_constant and (at := first_true(constant)):
        raise DegenerateError(
            f"{table.columns[at[0]]} is constant, so its variance is 0 and no Gaussian fits it. "
            "Leave it out."
        )
    coding = categories_of(table.schema, prepared.x, ends, asked, two_valued=two_valued)
    half = (ends[1] / 2 - ends[0] / 2)[coding.numeric]
    is_beyond = ((half > WIDEST_RANGE) | (half < 1 / WIDEST_RANGE)) & ~constant[coding.numeric]
    if coding.d and (at := first_true(is_beyond)):
        raise ValueError(
            f"{coding.columns[at[0]]} has a range of about {half[at]:.0e}, so float64 cannot hold "
            "its variances. Rescale it."
        )
    return coding


def _read_sizes(given: int | Iterable[int] | None, *, has_noise: bool) -> list[int]:
    least = 0 if has_noise else 1
    return whole_numbers("n_components", range(least, 10) if given is None else given, least)


def _read_start(
    options: MixtureOptions, table: Table
) -> tuple[np.ndarray | None, np.ndarray | None]:
    """The starting labels, with -1 for noise; and a mask of the rows that start as noise."""
    n, noise, is_noise = table.shape[0], options.noise, None
    if noise is not None and not isinstance(noise, bool | np.bool_):
        is_noise = noise_mask(noise, n, table.rows)
    if options.init is None:
        return None, is_noise
    labels, levels, _ = read_labels(options.init, "init", n, table.rows)
    if levels[0] == -1:
        labels -= 1
    if is_noise is not None:
        labels[is_noise] = -1
    if labels.min() >= 0:
        return labels, None
    if is_noise is None and noise is not None and not noise:
        raise ValueError("init marks rows as noise with -1, but noise=False.")
    return labels, labels < 0


def _numbered(labels: np.ndarray, sizes: int | Iterable[int] | None) -> np.ndarray:
    """Starting labels from 0 with none skipped, and -1 for noise."""
    if not (groups := np.unique(labels[labels >= 0])).size:
        raise ValueError("init marks every row as noise. Give some rows a label from 0 up.")
    if sizes is not None and len(groups) not in (asked := _read_sizes(sizes, has_noise=True)):
        raise ValueError(
            f"init has {len(groups)} different labels on rows with values, but n_components "
            f"asks for {asked}. Leave n_components out, or make them agree."
        )
    return np.where(labels < 0, -1, np.searchsorted(groups, labels))

"""From a table and options to the best mixture. `mclust` and the estimator both come here."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from arrayclust.backend.arrays import to_host
from arrayclust.common.arguments import choose, non_negative, whole_number
from arrayclust.common.notes import Noted
from arrayclust.common.progress import progress_bar
from arrayclust.common.types import TableLike
from arrayclust.mixture.assembly import best_mixture
from arrayclust.mixture.em.records import Setting
from arrayclust.mixture.inputs.dependent_numbers import refuse_dependent_column
from arrayclust.mixture.inputs.limits import START_STEPS, check_limits, expected_seconds
from arrayclust.mixture.inputs.options import MixtureOptions
from arrayclust.mixture.inputs.repeated_categories import (
    are_same_groups,
    find_repeats,
    without_repeats,
)
from arrayclust.mixture.inputs.request import (
    DegenerateError,
    Request,
    read_request,
    refuse_scarce_columns,
)
from arrayclust.mixture.model.names import FULL, model_names
from arrayclust.mixture.model.noise import log_widths
from arrayclust.mixture.regularisers.base import Regulariser
from arrayclust.mixture.regularisers.borrowing import Borrowing
from arrayclust.mixture.regularisers.prior import read_prior
from arrayclust.mixture.regularisers.ridge import RidgeRule
from arrayclust.mixture.result import Mixture
from arrayclust.mixture.rows.mixed_contents import MixedContents
from arrayclust.mixture.rows.numeric_contents import Contents
from arrayclust.mixture.rows.samples import START_ROWS, Sample, draw, narrowest_spread
from arrayclust.mixture.search.race import race
from arrayclust.mixture.search.state import CellFits, Search
from arrayclust.numerics.summary import Summary

# With tol=0 no fit converges, so the default search cannot run. R's start and two from K-means take
# its place.
PLAIN_STARTS = 3
# For the progress bar: about how many times the default search calls `Leaderboard.run`.
RACE_RUNS = 24
MIXTURE_ADVICE = "Ask for fewer sizes or simpler models, use fewer columns (pca), or pass n_init=1."


def fit_mixture(
    table: TableLike,
    options: MixtureOptions,
    *,
    own_starts: Callable[[Search], CellFits] | None = None,
    ridge: RidgeRule | None = None,
) -> Noted[Mixture]:
    """`mclust`, with notes in place of warnings.

    `own_starts` fits the cells in place of the search, and `ridge` replaces the regulariser.
    """
    by_icl = choose("criterion", options.criterion, ("bic", "icl")) == "icl"
    max_iter = whole_number("max_iter", options.max_iter, 0 if own_starts else 1)
    tol = non_negative("tol", options.tol)
    fixed_starts = 1 if own_starts else _fixed_starts(options, tol)
    request = read_request(table, options, may_be_constant=ridge is not None)
    has_prior = request.prior is not None or (ridge is not None and ridge.units is not None)
    models = model_names(options.models, request.total_weight, request.coding.d, has_prior)
    check_limits(request, models)
    steps = min(START_STEPS, max_iter) if tol else max_iter
    seconds = expected_seconds(request, models, fixed_starts, steps)
    runs, rng = fixed_starts or RACE_RUNS, np.random.default_rng(options.seed)

    bar = progress_bar("mclust", runs, options.progress, MIXTURE_ADVICE, expected_seconds=seconds)
    with bar as advance, np.errstate(all="ignore"):
        contents = _contents(request, models)
        count = max(START_ROWS, 2 * max(request.sizes))
        sample = draw(request.x, request.host_weight, request.not_noise, count, rng)
        if options.screens_columns:
            _screen(request, contents, sample, models, are_chosen=options.models is not None)
        numbers = sample._replace(x=sample.x[:, : request.coding.d])
        setting = Setting(
            contents=contents,
            total_weight=request.total_weight,
            rows=request.x.shape[0],
            narrowest_spread=np.zeros(request.coding.d) if ridge else narrowest_spread(numbers),
            regulariser=_regulariser(request, contents.summary, ridge),
            noise_widths=_noise_widths(request, contents.summary),
            tol=tol,
            max_iter=max_iter,
        )
        search = Search(
            request=request,
            models=models,
            setting=setting,
            sample=sample,
            by_icl=by_icl,
            races=not fixed_starts,
            rng=rng,
            advance=advance,
        )
        if not search.cells:
            results = {}
        elif own_starts:
            results = own_starts(search)
        else:
            results = search.from_fixed_starts(fixed_starts) if fixed_starts else race(search)
        found = best_mixture(search, results)
    if options.screens_columns and options.models is None and request.coding.cells:
        _refuse_harmful_repeats(found.fit, request, sample, options)
    return found


def _fixed_starts(options: MixtureOptions, tol: float) -> int | None:
    """How many starts each cell is to run to the end; None for the default search."""
    if not isinstance(options.n_init, str):
        return whole_number("n_init", options.n_init, 1)
    choose("n_init", options.n_init, ["auto"])
    if options.init is not None:
        return 1
    return None if tol else PLAIN_STARTS


def _contents(request: Request, models: list[str]) -> Contents:
    # The noise's box follows the principal components, which need the covariances too.
    boxes_noise = request.noise_share > 0 and request.x.shape[0] > request.coding.d
    full = boxes_noise or any(model in FULL for model in models)
    kind = MixedContents if request.is_mixed else Contents
    return kind.of(request.coding, request.x, request.weight, request.blur, full=full)


def _screen(
    request: Request, contents: Contents, sample: Sample, models: list[str], *, are_chosen: bool
) -> None:
    """Refuse the columns that would decide the number of components by themselves."""
    refuse_scarce_columns(request, contents.observed)
    coding, is_full = request.coding, any(model in FULL for model in models)
    # A blur keeps a covariance from being singular.
    sharp = np.flatnonzero(coding.blur == 0).tolist()
    if sharp and is_full and not are_chosen and request.prior is None:
        summary = contents.summary if contents.is_plain and not coding.scales else None
        numbers = _without_scales(request, sample).x[:, sharp]
        refuse_dependent_column(summary, numbers, [coding.columns[j] for j in sharp])


def _without_scales(request: Request, sample: Sample) -> Sample:
    """Rows with their values in place of scores, which would hide a total."""
    if not request.coding.scales:
        return sample
    rng = np.random.default_rng(0)
    drawn = draw(request.values, request.sample_weight, None, START_ROWS, rng)
    return drawn._replace(x=replace(request.coding, scales={}).rows(drawn.x))


def _regulariser(request: Request, summary: Summary, ridge: RidgeRule | None) -> Regulariser:
    prior = read_prior(request.prior, summary, request.scaling) if request.coding.d else None
    if ridge is not None:
        return ridge.ridge(request.x, prior)
    return prior or Borrowing()


def _noise_widths(request: Request, summary: Summary) -> np.ndarray:
    if not request.noise_share:
        return np.zeros(request.x.shape[1])
    d = request.coding.d
    # A box around the principal components needs every number, and at its exact place.
    is_exact = not (request.missing[:d].any() or request.coding.spikes or request.blur.any())
    numbers = request.x[:, :d] if is_exact else None
    widths = log_widths(
        numbers, request.ranges, summary, request.noise_volume, request.log_units.sum()
    )
    return np.append(widths, np.log(request.coding.sizes))


def _refuse_harmful_repeats(
    fit: Mixture, request: Request, sample: Sample, options: MixtureOptions
) -> None:
    """Raise if some columns repeat others, and the groups are not the same without them."""
    if fit.n_components < 2:
        return
    coding = replace(request.coding, scales={})
    if (repeats := find_repeats(coding, _without_scales(request, sample))) is None:
        return
    # With one column left, the repeats are all that the table has to say.
    if (rest := without_repeats(repeats, coding, coding.rows(request.values))).shape[1] < 2:
        return
    # A prior's values and the noise's volume are for the columns as they were.
    plain = replace(
        options,
        prior=request.prior is not None,
        noise_volume=None,
        types="auto" if request.coding.scales else "numeric",
        sample_weight=request.sample_weight,
        screens_columns=False,
    )
    try:
        other = fit_mixture(rest, plain).fit
    except DegenerateError:
        raise repeats.error() from None
    labels = to_host(fit.labels), to_host(other.labels)
    if fit.n_components > other.n_components or not are_same_groups(*labels):
        raise repeats.error()

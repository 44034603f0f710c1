"""`mclust`: reads the arguments and sets the search up."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from arrayclust.backend.arrays import to_host
from arrayclust.backend.memory import explains_memory
from arrayclust.common.arguments import choose, non_negative, whole_number
from arrayclust.common.notes import Noted
from arrayclust.common.progress import progress_bar
from arrayclust.common.types import BackendName, ColumnLike, Standardize, TableLike
from arrayclust.mixture.em.jobs import Setting
from arrayclust.mixture.em.prior import read_prior
from arrayclust.mixture.inputs.dependent_numbers import refuse_dependent_column
from arrayclust.mixture.inputs.limits import START_STEPS, check_limits, expected_seconds
from arrayclust.mixture.inputs.options import EM_MAX_ITER, EM_TOL, MixtureOptions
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
from arrayclust.mixture.result import Mixture
from arrayclust.mixture.search.race import race
from arrayclust.mixture.search.state import Search
from arrayclust.mixture.starts import partitions
from arrayclust.mixture.starts.mixed_rows import Margins
from arrayclust.mixture.winner import winner
from arrayclust.numerics.summary import Summary, summarise

# With tol=0 no fit converges, so the default search cannot run. R's start and two from K-means take
# its place.
PLAIN_STARTS = 3
# For the progress bar: about how many times the default search calls `Board.run`.
RACE_RUNS = 24
MIXTURE_ADVICE = "Ask for fewer sizes or simpler models, use fewer columns (pca), or pass n_init=1."


@explains_memory
def mclust(
    table: TableLike,
    n_components: int | Iterable[int] | None = None,
    *,
    models: str | Iterable[str] | None = None,
    criterion: Literal["bic", "icl"] = "bic",
    prior: bool | Mapping[str, ArrayLike] | None = None,
    noise: bool | ColumnLike | None = None,
    noise_volume: float | None = None,
    init: ColumnLike | None = None,
    n_init: int | Literal["auto"] = "auto",
    tol: float = EM_TOL,
    max_iter: int = EM_MAX_ITER,
    sample_weight: ColumnLike | None = None,
    standardize: Standardize = False,
    two_valued: Literal["category", "number"] = "category",
    seed: int | None = 0,
    backend: BackendName | None = None,
    progress: bool | None = None,
) -> Mixture:
    """Fit Gaussian mixtures of each size and covariance model, and return the best.

    This is R's ``Mclust``, but it tries many starts and passes over overfitted fits, so the
    winner can differ from R's. Labels run from 0, and noise is -1.

    It also takes categories, which are independent within a component, and missing values. The
    likelihood is that of the observed cells, so no row is dropped and nothing is filled in.

    Parameters
    ----------
    table : array or data frame
        n rows of d numbers and any categories, but no dates. Any cell may be missing.
    n_components : int or iterable of int, optional
        The sizes to try: by default 1 to 9. With noise, 0 is allowed and is tried by default.
    models : str or iterable of str, optional
        The covariance models to try, such as "VVV". The letters say whether volume, shape and
        orientation are Equal, Variable or the Identity. By default all 14, or "E" and "V" for one
        column; only the six diagonal ones if n <= d; and with a prior, not VEE, EVE, VVE or EVV.
        Categories alone have the one model "LCA", latent class analysis.
    criterion : {"bic", "icl"}, default "bic"
        The score that picks the winner; larger is better. ICL also penalises overlap.
    prior : bool or dict, optional
        A conjugate prior, which prevents degenerate fits. True takes R's defaults, and a dict
        replaces any of "shrinkage", "mean", "dof" and "scale".
    noise : bool or array, optional
        Adds a uniform component. True starts it with the most isolated tenth of the rows. A
        boolean mask, or row numbers, say which rows start in it.
    noise_volume : float, optional
        The volume that the noise covers, by default that of a box around the table.
    init : array, optional
        A starting label for each row, -1 for noise. It fixes the size, and is the only start
        unless `n_init` is a number.
    n_init : "auto" or int, default "auto"
        "auto" searches from many starts, and runs only the contenders to their end. 1 is R's start
        alone. A larger number adds starts from K-means, and runs them all to their end.
    tol : float, default 1e-5
        EM stops when it is within about `tol` of its limit, in log-likelihood for each row. With
        0, each start takes exactly `max_iter` plain steps, and "auto" means 3 starts.
    max_iter : int, default 1000
        The most steps in one run of EM.
    sample_weight : array, optional
        A positive weight for each row. Whole numbers count as repeated rows, so n in BIC is their
        sum. Others are scaled down, if need be, to the number of rows that they are worth.
    standardize : bool or {"standard", "range", "robust"}, default False
        Fit on columns scaled as by `scale`. The result is in the original units.
    two_valued : {"category", "number"}, default "category"
        How to read booleans, and numbers that take only two values. As a number, such a column
        makes most fits degenerate.
    seed : int or None, default 0
        Seeds the samples and the starts. None gives new ones on each call.
    backend : {"numpy", "cupy", "auto"}, optional
        Where to compute. By default as `use_backend` or `set_backend` says, or else where the
        data is.
    progress : bool, optional
        Whether to show a progress bar. By default, only on long interactive runs.

    Returns
    -------
    Mixture
        The best fit that is not overfitted. Its `bic_table` has them all, and marks those that
        failed, are overfitted or were left unpolished.

    Raises
    ------
    ValueError
        If a column is constant, or no fit succeeds. Unless `models` is given, also if a category
        repeats other columns and so changes the groups, or without a `prior` if a number depends
        exactly on others.

    Warns
    -----
    UserWarning
        If the winner did not converge, has the largest size that was tried or could be fitted, is
        overfitted, has components with no rows or single rows, or has more parameters than a table
        of categories can fix. The result keeps the text in `notes`.

    Examples
    --------
    >>> x = [1.0, 1.2, 0.8, 1.1, 0.9, 5.0, 5.2, 4.8, 5.1, 4.9]
    >>> fit = ac.mclust(x, [1, 2, 3], models="E")
    >>> fit.model, fit.n_components
    ('E', 2)
    >>> fit.labels.tolist()
    [0, 0, 0, 0, 0, 1, 1, 1, 1, 1]
    """
    options = MixtureOptions(
        n_components=n_components,
        models=models,
        criterion=criterion,
        prior=prior,
        noise=noise,
        noise_volume=noise_volume,
        init=init,
        n_init=n_init,
        tol=tol,
        max_iter=max_iter,
        sample_weight=sample_weight,
        standardize=standardize,
        two_valued=two_valued,
        seed=seed,
        backend=backend,
        progress=progress,
    )
    return fit_mixture(table, options).announced()


def fit_mixture(table: TableLike, options: MixtureOptions) -> Noted[Mixture]:
    """`mclust`, with notes in place of warnings."""
    by_icl = choose("criterion", options.criterion, ("bic", "icl")) == "icl"
    max_iter, tol = whole_number("max_iter", options.max_iter, 1), non_negative("tol", options.tol)
    fixed_starts = _fixed_starts(options.n_init, options.init, tol)
    request, rng = read_request(table, options), np.random.default_rng(options.seed)
    x, n, d, largest = request.x, request.x.shape[0], request.coding.d, max(request.sizes)
    models, has_prior = options.models, request.prior is not None
    names = model_names(models, request.total_weight, d, has_prior)
    check_limits(request, names)
    full = any(name in FULL for name in names)
    steps = min(START_STEPS, max_iter) if tol else max_iter
    seconds = expected_seconds(request, names, fixed_starts, steps)

    bar = progress_bar(
        "mclust",
        fixed_starts or RACE_RUNS,
        options.progress,
        MIXTURE_ADVICE,
        expected_seconds=seconds,
    )
    with bar as advance, np.errstate(all="ignore"):
        correlated, margins = full or (request.noise_share > 0 and n > d), None
        if request.is_mixed:
            margins = Margins.of(request.coding, x, request.weight, correlated)
        if margins and options.screens_columns:
            refuse_scarce_columns(request, margins)
        summary = (
            margins.summary if margins else summarise(x, request.weight, full=correlated).on_host()
        )
        count = max(partitions.START_ROWS, 2 * largest)
        sample = partitions.draw(x, request.host_weight, request.not_noise, count, rng)
        if full and models is None and not has_prior and options.screens_columns:
            refuse_dependent_column(
                None if margins else summary, sample.x[:, :d], request.coding.columns
            )
        setting = Setting(
            total_weight=request.total_weight,
            rows=n,
            narrowest_spread=partitions.narrowest_spread(sample._replace(x=sample.x[:, :d])),
            prior=read_prior(request.prior, summary, request.scaling) if d else None,
            noise_widths=_noise_widths(request, summary),
            tol=tol,
            max_iter=max_iter,
            margins=margins,
        )
        search = Search(
            request,
            names,
            setting,
            summary,
            sample,
            by_icl,
            not fixed_starts,
            rng,
            advance,
        )
        if not search.cells:
            results = {}
        else:
            results = search.from_fixed_starts(fixed_starts) if fixed_starts else race(search)
    found = winner(search, results)
    if request.coding.cells and models is None and options.screens_columns:
        _refuse_harmful_repeats(found.fit, request, sample, options)
    return found


def _refuse_harmful_repeats(
    fit: Mixture, request: Request, sample: partitions.Sample, options: MixtureOptions
) -> None:
    """Raise if some columns repeat others, and the groups are not the same without them."""
    if fit.n_components < 2 or (repeats := find_repeats(request.coding, sample)) is None:
        return
    # With one column left, the repeats are all that the table has to say.
    if (rest := without_repeats(repeats, request.coding, request.unscaled)).shape[1] < 2:
        return
    # A prior's values and the noise's volume are for the columns as they were.
    plain = replace(
        options,
        prior=request.prior is not None,
        noise_volume=None,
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


def _noise_widths(request: Request, summary: Summary) -> np.ndarray:
    if not request.noise_share:
        return np.zeros(request.x.shape[1])
    d = request.coding.d
    numbers = None if request.missing[:d].any() else request.x[:, :d]
    widths = log_widths(
        numbers, request.ranges, summary, request.noise_volume, request.log_units.sum()
    )
    return np.append(widths, np.log(request.coding.sizes))


def _fixed_starts(n_init: int | str, init: ColumnLike | None, tol: float) -> int | None:
    """How many starts each cell is to run to the end; None for the default search."""
    if not isinstance(n_init, str):
        return whole_number("n_init", n_init, 1)
    choose("n_init", n_init, ["auto"])
    return 1 if init is not None else None if tol else PLAIN_STARTS

"""`mclust`: reads the arguments and sets the search up."""

from collections.abc import Iterable
from typing import Any, Literal

import numpy as np

from arrayclust.backend.memory import explains_memory
from arrayclust.common.arguments import choose, non_negative, whole_number
from arrayclust.common.progress import progress_bar
from arrayclust.mixture import starts
from arrayclust.mixture.dependence import refuse_dependent_column
from arrayclust.mixture.em import Setting
from arrayclust.mixture.inputs import read_request
from arrayclust.mixture.limits import START_STEPS, check_limits, expected_seconds
from arrayclust.mixture.models import FULL, model_names
from arrayclust.mixture.noise import log_volume
from arrayclust.mixture.prior import read_prior
from arrayclust.mixture.race import race
from arrayclust.mixture.result import Mixture
from arrayclust.mixture.search import Search
from arrayclust.mixture.winner import winner
from arrayclust.numerics.summary import summarise

# With tol=0 no fit converges, so none can start another. These are R's start and two of K-means.
PLAIN_STARTS = 3
# The default search makes about this many runs of a board.
RACE_RUNS = 24
ADVICE = "Ask for fewer sizes or simpler models, use fewer columns (pca), or pass n_init=1."


@explains_memory
def mclust(
    table: Any,
    n_components: int | Iterable[int] | None = None,
    *,
    models: str | Iterable[str] | None = None,
    criterion: str = "bic",
    prior: Any = None,
    noise: Any = None,
    noise_volume: float | None = None,
    init: Any = None,
    n_init: int | Literal["auto"] = "auto",
    tol: float = 1e-5,
    max_iter: int = 1000,
    sample_weight: Any = None,
    standardize: bool | str = False,
    seed: int | None = 0,
    backend: str | None = None,
    progress: bool | None = None,
) -> Mixture:
    """Fit Gaussian mixtures of each size and covariance model, and return the best.

    Parameters
    ----------
    table : array or data frame
        Numbers throughout.
    n_components : int or iterable of int, default 1 to 9
    models : str or iterable of str, optional
        By default all 14, or "E" and "V" for one column.
    criterion : {"bic", "icl"}
    prior : bool or dict, optional
        True, or any of "shrinkage", "mean", "dof" and "scale". It prevents degenerate fits.
    noise : bool or array, optional
        Adds a uniform component: True, or the rows that start in it.
    noise_volume : float, optional
        The volume that the noise covers, by default a box around the table.
    init : array, optional
        A starting label for each row, -1 for noise. It is then the only start, unless `n_init`
        is a number.
    n_init : "auto" or int
        "auto" searches from many starts, and runs only the contenders to their end. 1 is R's start
        alone. A larger number adds starts from K-means, and runs them all to their end.
    tol : float
        EM stops when it is within about `tol` of its limit, in log-likelihood for each row. With
        0, each start takes exactly `max_iter` plain steps.
    max_iter : int
        The most steps in one run of EM.
    sample_weight : array, optional
        Weights count as repeated rows.
    standardize : bool or str
        Fit on scaled columns. The result is in the original units.
    seed : int or None
        Governs the samples and the starts.
    backend : str, optional
    progress : bool, optional
        By default a bar appears on long runs where a person watches.

    Returns
    -------
    Mixture
        The best sound fit. Its `bic_table` has them all, and marks those that failed, are
        overfitted or were left unpolished.

    Raises
    ------
    ValueError
        If a column is constant, or no fit succeeds. Also if a column depends exactly on others,
        unless `models` or `prior` is given.
    """
    criterion = choose("criterion", criterion, ("bic", "icl"))
    max_iter, tol = whole_number("max_iter", max_iter, 1), non_negative("tol", tol)
    fixed_starts, rng = _fixed_starts(n_init, init, tol), np.random.default_rng(seed)
    request = read_request(table, n_components, init, noise, sample_weight, standardize, backend)
    x, (n, d), largest = request.x, request.x.shape, max(request.sizes)
    if noise_volume is not None and not request.noise_share:
        raise ValueError("noise_volume needs a noise component. Add noise=True.")
    has_prior = prior is not None and prior is not False
    names = model_names(models, request.total_weight, d, has_prior)
    check_limits(request, names)
    full = any(name in FULL for name in names)
    steps = min(START_STEPS, max_iter) if tol else max_iter
    seconds = expected_seconds(request, names, fixed_starts, steps)

    bar = progress_bar(
        "mclust", fixed_starts or RACE_RUNS, progress, ADVICE, expected_seconds=seconds
    )
    with bar as advance, np.errstate(all="ignore"):
        whole = summarise(
            x, request.weight, full=full or (request.noise_share > 0 and n > d)
        ).on_host()
        count = max(starts.SAMPLE_ROWS, 2 * largest)
        sample = starts.draw(x, request.host_weight, request.not_noise, count, rng)
        if full and models is None and not has_prior:
            refuse_dependent_column(whole, sample.x, request.table.schema)
        setting = Setting(
            total_weight=request.total_weight,
            rows=n,
            narrowest_spread=starts.narrowest_spread(sample),
            prior=read_prior(prior, whole, request.scaling),
            log_noise_density=-log_volume(x, whole, noise_volume, request.log_unit)
            if request.noise_share
            else 0.0,
            tol=tol,
            max_iter=max_iter,
        )
        search = Search(
            request,
            names,
            setting,
            whole,
            sample,
            criterion == "icl",
            not fixed_starts,
            rng,
            advance,
        )
        if not search.cells:
            results = {}
        else:
            results = search.from_fixed_starts(fixed_starts) if fixed_starts else race(search)
    return winner(search, results, criterion)


def _fixed_starts(n_init: Any, init: Any, tol: float) -> int | None:
    """How many starts each cell is to run to the end; None for the default search."""
    if not isinstance(n_init, str):
        return whole_number("n_init", n_init, 1)
    choose("n_init", n_init, ["auto"])
    return 1 if init is not None else None if tol else PLAIN_STARTS

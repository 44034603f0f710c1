"""`mclust`: the public function, with its documentation."""

from collections.abc import Iterable, Mapping
from typing import Literal

from numpy.typing import ArrayLike

from arrayclust.backend.calls import public_call
from arrayclust.common.types import BackendName, ColumnLike, ColumnTypes, Standardize, TableLike
from arrayclust.mixture.driver import fit_mixture
from arrayclust.mixture.inputs.options import EM_MAX_ITER, EM_TOL, MixtureOptions
from arrayclust.mixture.result import Mixture


@public_call
def mclust(
    table: TableLike,
    n_components: int | Iterable[int] | None = None,
    *,
    types: ColumnTypes = "auto",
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

    It also takes counts, ratings, skewed amounts, many zeros and dates, each on a scale that suits
    it; categories, which are independent within a component; and missing values. The likelihood is
    that of the observed cells, so no row is dropped and nothing is filled in.

    Parameters
    ----------
    table : array or data frame
        n rows of numbers, dates and categories. Any cell may be missing.
    n_components : int or iterable of int, optional
        The sizes to try: by default 1 to 9. With noise, 0 is allowed and is tried by default.
    types : {"auto", "numeric"} or dict, default "auto"
        How to read the columns. "auto" goes by each one's values. "numeric" takes all numbers as
        normal just as they stand, as R does, and ignores the order of levels. A dict gives any
        column "numeric", "log", "root", "count", "ordered", "inflated", "date", "nominal", or a
        list of its levels from low to high. The result's `types` says which each column got.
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
        types=types,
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

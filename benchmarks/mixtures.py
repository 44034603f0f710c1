"""mclust beside R's Mclust and scikit-learn."""

import warnings
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from harness import Case, blobs, loans, loans_path, main, measure, measure_r
from scipy.stats import multivariate_normal

import arrayclust as ac

IRIS = Path(__file__).parent.parent / "tests" / "reference" / "data" / "iris.csv"
LOAN_COLUMNS = ["loan_amnt", "annual_inc", "revol_bal", "open_acc", "dti", "revol_util"]
STEPS = 30

warnings.filterwarnings("ignore", "The best fit has|Best performing initialization")


def iris() -> pd.DataFrame:
    return pd.read_csv(IRIS).iloc[:, :4]


def defaulted() -> pd.DataFrame:
    return loans().query("outcome == 'default'")[LOAN_COLUMNS]


def search(table: Any, **options: Any) -> float:
    return ac.mclust(table, types="numeric", **options).bic


def fitted(table: Any, **options: Any) -> tuple[Any, ...]:
    fit = ac.mclust(table, **options)
    return fit.loglik, fit.proportions, fit.means, fit.covariances


def recomputed(make: Any, fit: tuple[Any, ...], *_: Any) -> str:
    """Where no peer fits the same mixture: SciPy must find the stated likelihood."""
    x, (loglik, *parameters) = make(), fit
    parts = [
        np.log(p) + multivariate_normal(*own).logpdf(x) for p, *own in zip(*parameters, strict=True)
    ]
    is_right = np.isclose(np.logaddexp.reduce(parts).sum(), loglik, rtol=1e-9)
    return "likelihood recomputed" if is_right else "DIFFERS"


def r_search(table: str) -> Any:
    return measure_r(f"library(mclust); set.seed(1); {table}", "Mclust(x, verbose = FALSE)$bic")


def r_on_loans() -> Any:
    columns = ", ".join(map(repr, LOAN_COLUMNS))
    return r_search(f"x <- subset(read.csv({loans_path()!r}), outcome == 'default', c({columns}))")


def as_good(ours: float, theirs: np.ndarray) -> str:
    verdict = "" if ours >= theirs[0] - 1e-4 * abs(theirs[0]) else "DIFFERS: "
    return f"{verdict}BIC {ours:,.1f} against {theirs[0]:,.1f}"


def start_of(x: np.ndarray) -> np.ndarray:
    return np.arange(len(x)) % 8 // 2 * 2 + (x[:, 0] > x[:, 1])


def our_steps(x: np.ndarray, given_start: bool) -> float:
    options = {"init": start_of(x), "tol": 0, "max_iter": STEPS} if given_start else {}
    return ac.mclust(x, 8, models="VVV", **options).loglik / len(x)


def their_steps(x: np.ndarray, given_start: bool) -> float:
    from sklearn.mixture import GaussianMixture

    options: dict[str, Any] = {}
    if given_start:
        labels = start_of(x)
        groups = [x[labels == label] for label in range(8)]
        # Our first step is the M-step that makes these.
        options = {
            "max_iter": STEPS - 1,
            "tol": 0,
            "reg_covar": 0,
            "init_params": "random_from_data",
            "weights_init": [len(group) / len(x) for group in groups],
            "means_init": [group.mean(axis=0) for group in groups],
            "precisions_init": [np.linalg.inv(np.cov(group.T, bias=True)) for group in groups],
        }
    return GaussianMixture(8, random_state=0, **options).fit(x).score(x)


def same_likelihood(ours: float, theirs: float) -> str:
    return "same likelihood" if np.isclose(ours, theirs, rtol=1e-8) else "DIFFERS"


def as_likely(ours: float, theirs: float) -> str:
    verdict = "" if ours >= theirs - 1e-4 else "DIFFERS: "
    return f"{verdict}log-likelihood a row {ours:.3f} against {theirs:.3f}"


def steps(given_start: bool) -> Case:
    make = partial(blobs, 200_000, 8)
    return Case(
        "VVV, 200,000 x 8, 8 components, "
        + (f"{STEPS} EM steps from the same start" if given_start else "each one's defaults"),
        partial(measure, partial(our_steps, given_start=given_start), make, 200_000),
        "scikit-learn",
        partial(measure, partial(their_steps, given_start=given_start), make),
        same_likelihood if given_start else as_likely,
    )


def estimated(x: np.ndarray, size: int, is_ours: bool) -> float:
    from sklearn import mixture

    from arrayclust import estimators

    module = estimators if is_ours else mixture
    return module.GaussianMixture(size, random_state=0).fit(x).score(x)


def estimator(groups: int, size: int) -> Case:
    make = partial(blobs, 800, 5, groups)
    return Case(
        f"GaussianMixture({size}), 800 x 5, {groups} blobs",
        partial(measure, partial(estimated, size=size, is_ours=True), make),
        "scikit-learn",
        partial(measure, partial(estimated, size=size, is_ours=False), make),
        as_likely,
    )


def our_wide_steps(x: np.ndarray, model: str) -> tuple[Any, ...]:
    start = np.arange(len(x)) % 10
    return fitted(x, models=model, init=start, tol=0, max_iter=10, types="numeric")


def their_wide_steps(x: np.ndarray, kind: str) -> float:
    from sklearn.mixture import GaussianMixture

    # Its cheapest start, so that the steps are what is timed.
    options = {"init_params": "random_from_data", "random_state": 0}
    return (
        GaussianMixture(10, covariance_type=kind, tol=0, max_iter=10, **options).fit(x).lower_bound_
    )


def wide_steps(model: str, kind: str) -> Case:
    make = partial(blobs, 20_000, 128, 10)
    return Case(
        f"10 EM steps, {model}, 20,000 x 128, 10 components",
        partial(measure, partial(our_wide_steps, model=model), make, 20_000),
        "scikit-learn",
        partial(measure, partial(their_wide_steps, kind=kind), make),
        partial(recomputed, make),
    )


CASES = [
    Case(
        "default search, iris",
        partial(measure, search, iris),
        "R's Mclust",
        partial(r_search, "x <- iris[1:4]"),
        as_good,
    ),
    Case(
        "default search, 22,671 defaulted loans x 6",
        partial(measure, search, defaulted, 3000),
        "R's Mclust",
        r_on_loans,
        as_good,
    ),
    estimator(groups=5, size=5),
    estimator(groups=20, size=5),
    steps(given_start=True),
    steps(given_start=False),
    wide_steps("EEE", "tied"),
    wide_steps("VVI", "diag"),
    *(
        Case(
            f"default search, {n:,} x {d}, {groups} blobs",
            partial(measure, fitted, partial(blobs, n, d, groups), 3000),
            check=partial(recomputed, partial(blobs, n, d, groups)),
        )
        for n, d in ((10**6, 8), (3000, 30))
        for groups in (5, 20)
    ),
]

if __name__ == "__main__":
    main(__doc__, CASES)

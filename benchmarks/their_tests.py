"""Runs SciPy's and scikit-learn's installed test files against our drop-ins.

    python benchmarks/their_tests.py [KMeans ...] [--failures]

Nothing is copied: each drop-in takes the place of its namesake before the file is imported. Only
the cases that call our code are counted, and skipped ones are not.
"""

import argparse
import functools
import importlib
import inspect
import io
import os
import re
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stdout
from typing import Any

import pytest

import arrayclust as ac
from arrayclust import estimators

# For each drop-in: the module that exports its namesake, and that module's test file.
SUITES = {
    "linkage": ("scipy.cluster.hierarchy", "scipy.cluster.tests.test_hierarchy"),
    "AgglomerativeClustering": ("sklearn.cluster", "sklearn.cluster.tests.test_hierarchical"),
    "HDBSCAN": ("sklearn.cluster", "sklearn.cluster.tests.test_hdbscan"),
    "KMeans": ("sklearn.cluster", "sklearn.cluster.tests.test_k_means"),
    "GaussianMixture": ("sklearn.mixture", "sklearn.mixture.tests.test_gaussian_mixture"),
    "PCA": ("sklearn.decomposition", "sklearn.decomposition.tests.test_pca"),
}


class Counting:
    """A pytest plugin. `outcomes` has None for each case that passed, and otherwise its error."""

    def __init__(self) -> None:
        self.was_reached = False
        self.outcomes: dict[str, str | None] = {}

    def watched(self, function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def call(*arguments: Any, **keywords: Any) -> Any:
            self.was_reached = True
            return function(*arguments, **keywords)

        return call

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self) -> Iterator[None]:
        self.was_reached = False
        return (yield)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when == "call" and self.was_reached and not report.skipped:
            crash = getattr(report.longrepr, "reprcrash", None)
            error = None if report.passed else getattr(crash, "message", str(report.longrepr))
            self.outcomes[report.nodeid.partition("::")[2]] = error


def outcomes_of(name: str) -> dict[str, str | None]:
    (home, tests), counting = SUITES[name], Counting()
    if name == "linkage":
        from scipy._lib._array_api import xp_capabilities

        # SciPy's tests ask each function which array libraries it takes.
        ours = xp_capabilities(np_only=True)(counting.watched(ac.linkage))
    else:
        ours = getattr(estimators, name)
        for method, function in inspect.getmembers(ours, inspect.isfunction):
            if re.match("fit|predict|transform|score|sample|get_(cov|prec)", method):
                setattr(ours, method, counting.watched(function))
    setattr(importlib.import_module(home), name, ours)
    options = ["--pyargs", tests, "-c", os.devnull, "-p", "no:cacheprovider", "--tb=line"]
    with redirect_stdout(io.StringIO()) as printed:
        pytest.main(options, plugins=[counting])
    if not counting.outcomes:
        raise RuntimeError(f"No case of {tests} reached {name}.\n{printed.getvalue()}")
    return counting.outcomes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(SUITES)}; by default all")
    parser.add_argument("--failures", action="store_true", help="list them, with their errors")
    arguments = parser.parse_args()
    for name in arguments.names or SUITES:
        # A process for each, since a replaced name stays replaced.
        with ProcessPoolExecutor(1) as pool:
            outcomes = pool.submit(outcomes_of, name).result()
        passed, total = list(outcomes.values()).count(None), len(outcomes)
        print(f"| {name} | {passed} of {total} | {passed / total:.0%} |", flush=True)
        failures = Counter(
            (case.partition("[")[0], " ".join(error.split())[:200])
            for case, error in outcomes.items()
            if error is not None and arguments.failures
        )
        for (test, error), count in failures.items():
            print(f"    {count:3} {test}: {error}")


if __name__ == "__main__":
    main()

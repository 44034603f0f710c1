"""`mclust`: sets the search up and runs it from each start."""

import operator
from collections.abc import Callable, Iterable
from functools import partial, reduce
from types import ModuleType
from typing import Any

import numpy as np

from arrayclust.backend.arrays import Array
from arrayclust.backend.chunks import over_chunks
from arrayclust.backend.errors import choose, non_negative, whole_number
from arrayclust.backend.memory import explains_memory, require_room
from arrayclust.backend.progress import progress_bar
from arrayclust.backend.selection import host
from arrayclust.kernels import mixture_work, primitives
from arrayclust.kernels.operands import Densities, Moments
from arrayclust.mixture import starts
from arrayclust.mixture.em import Setting
from arrayclust.mixture.inputs import Request, read_request
from arrayclust.mixture.models import FULL, model_names
from arrayclust.mixture.noise import log_volume, without_likely_noise
from arrayclust.mixture.prior import read_prior
from arrayclust.mixture.result import Mixture
from arrayclust.mixture.search import Search
from arrayclust.mixture.winner import winner
from arrayclust.table.summary import summarise

# Whether a fit to a large table degenerates is partly the luck of its sample, so it gets others.
FURTHER_SAMPLES = 2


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
    n_init: int = 1,
    tol: float = 1e-5,
    max_iter: int = 1000,
    sample_weight: Any = None,
    standardize: bool | str = False,
    seed: int | None = 0,
    backend: str | None = None,
    progress: bool | None = None,
) -> Mixture:
    """Fit Gaussian mixtures of each size and covariance model, and return the best by `criterion`.

    `n_components` is 1 to 9 by default, and `models` all 14, or "E" and "V" for one column.
    `criterion` is "bic" or "icl". `prior` is True, or a dict of any of "shrinkage", "mean", "dof"
    and "scale". `noise` adds a uniform component over `noise_volume`: True, or the rows that start
    in it. `init` gives starting labels (-1 for noise) in place of mclust's start, and `n_init` - 1
    further starts are drawn from `seed`. Weights count as repeated rows. With `standardize` the
    fit is made on scaled columns, and reported in the original units.

    EM stops when a step changes the log-likelihood by less than `tol` for each row; with `tol=0`
    it takes exactly `max_iter` steps. A degenerate fit is NaN in the tables and cannot win.
    """
    criterion = choose("criterion", criterion, ("bic", "icl"))
    n_init, max_iter = whole_number("n_init", n_init, 1), whole_number("max_iter", max_iter, 1)
    tol, rng = non_negative("tol", tol), np.random.default_rng(seed)
    request = read_request(table, n_components, init, noise, sample_weight, standardize, backend)
    x, (n, d), largest = request.x, request.x.shape, max(request.sizes)
    if noise_volume is not None and not request.noise_share:
        raise ValueError("noise_volume needs a noise component. Add noise=True.")
    names = model_names(models, request.total_weight, d, prior is not None and prior is not False)
    if full := any(name in FULL for name in names):
        require_room(40 * largest * d * d, host(), "Full covariances", "Use diagonal models.")

    with np.errstate(all="ignore"):
        whole = summarise(
            x, request.weight, full=full or (request.noise_share > 0 and n > d)
        ).on_host()
        count = max(starts.SAMPLE_ROWS, 2 * largest)
        draw = partial(starts.draw, x, request.host_weight, request.not_noise, count, rng)
        sample = draw()
        components = len(names) * sum(size for size in request.sizes if size <= len(sample.x))
        run = primitives(request.backend, mixture_work(n, components, d))
        setting = Setting(
            sweep=partial(_sweep, run, x, request.weight),
            backend=request.backend,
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
        search = Search(names, request.sizes, setting, request.noise_share)
        with progress_bar("mclust", n_init * components, progress) as advance:
            _run_starts(search, request, sample, draw, n_init, rng, advance)
    return winner(search, request, criterion, sample)


def _sweep(run: ModuleType, x: Array, weight: Array | None, densities: Densities) -> Moments:
    parts = over_chunks(partial(run.mixture_pass, densities=densities), x, weight)
    return Moments(*(reduce(operator.add, field) for field in zip(*parts, strict=True)))


def _run_starts(
    search: Search,
    request: Request,
    first: starts.Sample,
    draw: Callable[[], starts.Sample],
    n_init: int,
    rng: np.random.Generator,
    advance: Callable[[int], object],
) -> None:
    def partitions(
        how: Any, sample: starts.Sample, sizes: list[int]
    ) -> dict[int, starts.Partition]:
        if not (sizes := [size for size in sizes if 0 < size <= len(sample.x)]):
            return {}
        if request.noise_share and request.not_noise is None:
            sample = without_likely_noise(sample, keep=max(sizes))
        return dict(zip(sizes, how(sample, sizes), strict=True))

    if request.labels is not None:
        given = starts.Partition(request.x, request.weight, request.labels)
        search.run({request.sizes[0]: given}, advance)
    else:
        search.run(partitions(starts.default_partitions, first, request.sizes), advance)
        for _ in range(0 if first.whole else FURTHER_SAMPLES):
            if failed := search.promising_failures():
                sizes = sorted({size for _, size in failed})
                again = partitions(starts.default_partitions, draw(), sizes)
                search.run(again, lambda _: advance(0), failed)
    for _ in range(n_init - 1):
        sample = first if first.whole else draw()
        search.run(
            partitions(partial(starts.random_partitions, rng=rng), sample, request.sizes), advance
        )

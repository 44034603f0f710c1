"""`choose_k`: clusters for each k, judges each, and names the best."""

from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from arrayclust.backend.arrays import Array, to_host
from arrayclust.backend.calls import public_call
from arrayclust.backend.selection import Backend
from arrayclust.common.arguments import flag, whole_number, whole_numbers
from arrayclust.common.progress import progress_bar
from arrayclust.common.types import BackendName, ColumnLike, MetricLike, Standardize, TableLike
from arrayclust.diagnostics.choose_k.centres import LONGEST_SWEEP
from arrayclust.diagnostics.choose_k.coordinates import with_categories
from arrayclust.diagnostics.choose_k.evidence import known_groups
from arrayclust.diagnostics.choose_k.gap import gap_statistic, metric_of
from arrayclust.diagnostics.choose_k.report import (
    FURTHER_GROUPS,
    USUAL_GROUPS,
    searched,
    smallest_and_strays,
)
from arrayclust.diagnostics.choose_k.result import Choice
from arrayclust.diagnostics.choose_k.verdict import best_k, is_split, runner_up
from arrayclust.diagnostics.labelling import Scaled, distances_for
from arrayclust.diagnostics.methods import (
    Method,
    MethodName,
    most_distinct,
    most_groups,
    read_method,
)
from arrayclust.diagnostics.silhouette.mean_widths import Labellings, mean_widths
from arrayclust.distance.dissimilarity import Dissimilarity
from arrayclust.distance.intent import as_dissimilarity
from arrayclust.hierarchy.tree.cuts import cut_sizes, nested_cuts
from arrayclust.hierarchy.tree.tree import Tree
from arrayclust.mixture.inputs.request import DegenerateError
from arrayclust.table.table import Table, read_table
from arrayclust.table.weights import are_copies, read_weights

# Whether a tree's best cut may have many groups is judged on this many rows.
GLANCED_ROWS = 1000
# In single linkage, a merge this many times as high as the one before it joins separate groups.
JUMP = 2


class Fits(NamedTuple):
    """The clusterings for each of `k`. `best` is given if the method has a rule of its own."""

    k: list[int]
    found: Labellings
    cost: np.ndarray
    distances: Dissimilarity
    scaled: Scaled
    best: tuple[int, str] | None = None


@public_call
def choose_k(
    table: TableLike | Dissimilarity | Tree,
    k: Iterable[int] | None = None,
    *,
    method: MethodName | None = None,
    min_size: int = 1,
    metric: MetricLike | None = None,
    sample_weight: ColumnLike | None = None,
    standardize: Standardize = False,
    gap: bool = True,
    max_rows: int | None = 50_000,
    seed: int | None = 0,
    backend: BackendName | None = None,
    progress: bool | None = None,
) -> Choice:
    """Find the groups of a table when their number is not known, or judge each k of one method.

    With no method, it looks for shapes with gaps between them, for stretched groups with valleys
    between them and for compact groups, and takes the finest whose cuts are real. A table with
    categories gets a mixture. The answer is 1 only if the table shows no groups.

    With a method or tree, the best k has the widest mean silhouette, passing over those that only
    take off a few rows. Single linkage goes first by a jump in its heights, and a mixture by BIC.

    Parameters
    ----------
    table : Tree, array, data frame or Dissimilarity
        A tree to cut; the rows; or their distances.
    k : iterable of int, optional
        The numbers of groups to try. By default 1 to 10, or more if the table has more groups. The
        answer is always one of them.
    method : str, optional
        A linkage of `hclust`, "kmeans", "pam" or "mclust". By default a tree's own; "ward" if
        `min_size` is given; and otherwise whichever finds the best groups.
    min_size : int, default 1
        For a linkage, as in `cutree`. Strays count with a silhouette width of 0.
    metric : str or callable, optional
        As in `hclust`. Not for "kmeans" or "mclust".
    sample_weight : array, optional
        A positive weight for each row. Weights count as repeated rows.
    standardize : bool or {"standard", "range", "robust", "log"}, default False
        Scale the columns first, as the method does. A tree brings its own scaling, metric and
        weights.
    gap : bool, default True
        For a given method or tree: whether to test if the table has any groups, and to report the
        gap statistic. That needs a Euclidean, Minkowski, cosine or correlation distance.
    max_rows : int or None, default 50,000
        Silhouettes that take quadratic time are estimated from a sample of about this many rows,
        which favours small groups. With no method it has at most 2,000. None always gives the
        exact values.
    seed : int or None, default 0
        Seeds the samples, the noise and the method. None gives new ones on each call.
    backend : {"numpy", "cupy", "auto"}, optional
        Where to compute. By default as `use_backend` or `set_backend` says, or else where the
        data is.
    progress : bool, optional
        Whether to show a progress bar. By default, only on long interactive runs.

    Returns
    -------
    Choice

    Raises
    ------
    ValueError
        If an argument does not suit the method, or the table has no k such groups.

    Examples
    --------
    >>> x = np.c_[np.r_[0:20, 100:120, 200:220]]
    >>> ac.choose_k(ac.hclust(x, "average")).best, ac.choose_k(np.c_[0:60], method="kmeans").best
    (3, 1)
    """
    if k is not None and not isinstance(k, Iterable):
        raise TypeError(f"k lists the numbers of groups to try, such as range(1, 11), not {k!r}.")
    asked = None if k is None else whole_numbers("k", k, 1)
    max_rows = None if max_rows is None else whole_number("max_rows", max_rows, 100)
    wants_gap, rng = flag("gap", gap), np.random.default_rng(seed)
    tree = table if isinstance(table, Tree) else None
    data: Table | Dissimilarity
    if tree is not None:
        _refuse_beside_tree(method, metric, sample_weight, standardize)
        options = {"min_samples": tree.min_samples} if tree.min_samples else {}
        how, data = Method(str(tree.method), options, min_size), tree._distances()
        # The test and the gap statistic cluster again, and would do so without the graph.
        weight, wants_gap = tree.sample_weight, wants_gap and not tree.in_graph
    else:
        how, data = read_method(
            table,
            method or "ward",
            min_size=min_size,
            metric=metric,
            sample_weight=sample_weight,
            standardize=standardize,
            seed=seed,
            backend=backend,
        )
        n = data.n if isinstance(data, Dissimilarity) else data.shape[0]
        weight = None if sample_weight is None else read_weights(sample_weight, n, data.rows)
        if asked and asked[-1] > n and how.name != "mclust":
            raise ValueError(f"k goes up to {asked[-1]:,}, but the table has only {n:,} rows.")

    fits, known = None, None
    if tree is None and method is None and min_size == 1:
        assert isinstance(data, Dissimilarity)
        rows = None if isinstance(table, Dissimilarity) else table
        how = Method("mclust", {"seed": seed, "backend": backend, "screens_columns": False})
        if not (fits := _by_mixture(how, data, rows, asked, weight, progress)):
            return searched(data, asked, weight, max_rows, rng, backend, progress)
    else:
        if how.is_linkage:
            tree = tree or how.tree(data, sample_weight=weight, progress=progress)
        if wants_gap and how.name != "mclust" and (asked is None or asked[0] == 1):
            apart = (
                as_dissimilarity(data, "euclidean", standardize, weight, backend)
                if isinstance(data, Table)
                else data
            )
            needs_count = partial(_needs_count, asked, tree, min_size, seed, backend)
            known = known_groups(apart, weight, seed, backend, progress, needs_count)
        most = USUAL_GROUPS if known is None else max(USUAL_GROUPS, known.k + FURTHER_GROUPS)
        if tree is not None:
            fits = _cuts(tree, asked, min_size, most)
        elif how.name == "mclust":
            fits = _mixtures(how, data, asked, weight, progress)
        else:
            sizes = asked or list(range(1, most_distinct(data, most) + 1))
            fits = _partitions(how, data, sizes, weight, progress)

    splits = _splits(fits.found, weight)
    given = fits.distances.reader(backend)
    chosen, space, gaps = given.backend, given.fully_defined(progress).space, None
    with progress_bar("choose_k", 2, progress) as advance:
        widths, measured = mean_widths(space, fits.found, weight, max_rows, rng, chosen, advance)
        if wants_gap and how.name != "mclust" and (box_metric := metric_of(given.space)):
            kept = _without_strays(given.space.points, weight, fits.found, splits, chosen)
            gaps = gap_statistic(*kept, how, box_metric, fits.k, rng, advance)
    smallest, strays = smallest_and_strays(fits.found, weight)
    best, reason = fits.best or best_k(fits.k, widths, splits, known)
    at = fits.k.index(best)
    if how.is_linkage and min_size == 1 and (~splits & ~np.isnan(widths)).any():
        reason += " With min_size, cuts pass over the groups of a few rows."
    labels = fits.found.labels[:, at][fits.found.cells]
    if best > 1 and (names := _deciding_columns(fits.distances, given.space.points, labels)):
        reason += f" The groups follow {', '.join(map(repr, names[:5]))}: each has one value there."
    return Choice(
        best=best,
        runner_up=runner_up(fits.k, widths, splits, best),
        reason=reason,
        labels=labels,
        k=np.array(fits.k),
        silhouette=widths,
        cost=fits.cost,
        gap=None if gaps is None else gaps.value,
        gap_error=None if gaps is None else gaps.error,
        smallest=smallest,
        strays=strays,
        silhouette_rows=measured,
        gap_rows=0 if gaps is None else gaps.rows,
        method=how.name,
        metric=fits.distances.metric,
        **fits.scaled._asdict(),
        backend=chosen.name,
    )


def _refuse_beside_tree(
    method: str | None,
    metric: MetricLike | None,
    sample_weight: ColumnLike | None,
    standardize: Standardize,
) -> None:
    given = {"method": method, "metric": metric, "sample_weight": sample_weight}
    for name, value in (given | {"standardize": standardize or None}).items():
        if value is not None:
            raise ValueError(f"A tree has its own {name}. Leave it out, or pass the table.")


def _by_mixture(
    how: Method,
    distances: Dissimilarity,
    table: TableLike | None,
    k: list[int] | None,
    weight: np.ndarray | None,
    progress: bool | None,
) -> Fits | None:
    """None unless there are categories, whose combinations lie apart even if they are unrelated."""
    if (coded := with_categories(distances)) is None:
        return None
    try:
        rows = coded if table is None else read_table(table)
        fits = _mixtures(how, rows, k, weight, progress, further=None if k else 1)
    except ValueError:
        # No mixture fits so few rows or so many levels, but the distances can still be searched.
        return None
    assert fits.best is not None
    reason = f"The table has categories, so a mixture was fitted. {fits.best[1]}"
    return fits._replace(
        distances=distances, scaled=Scaled.of(distances), best=(fits.best[0], reason)
    )


def _splits(found: Labellings, weight: np.ndarray | None) -> np.ndarray:
    """Which labellings do more than take off a few rows."""
    repeats = np.ones(len(found.cells)) if weight is None else weight
    if not are_copies(repeats):
        repeats = repeats / repeats.mean()
    return np.array([is_split(own[1:]) for own in found.sizes(repeats)])


def _needs_count(
    k: list[int] | None,
    tree: Tree | None,
    min_size: int,
    seed: int | None,
    backend: BackendName | None,
) -> bool:
    """The table's own number of groups serves only to try more than the usual k.

    A tree needs no more if, on a sample, the best of all its cuts is well among those.
    """
    if k is not None or tree is None:
        return k is None
    fits, weight = _cuts(tree, None, min_size, LONGEST_SWEEP), tree.sample_weight
    reader, rng = fits.distances.reader(backend), np.random.default_rng(seed)
    widths, _ = mean_widths(
        reader.space, fits.found, weight, GLANCED_ROWS, rng, reader.backend, lambda _: None
    )
    best, _ = fits.best or best_k(fits.k, widths, _splits(fits.found, weight), None)
    return best + FURTHER_GROUPS > USUAL_GROUPS


def _cuts(tree: Tree, k: list[int] | None, min_size: int, most: int) -> Fits:
    possible = most_groups(tree, whole_number("min_size", min_size, 1))
    if k is None:
        # Beyond this, a cut parts identical rows.
        distinct = int(np.count_nonzero(tree.heights)) + 1
        k = list(range(1, max(min(most, possible, distinct), 1) + 1))
    elif min_size > 1:
        # If none is possible, the cut says why.
        k = [each for each in k if each <= possible] or k
    counts, large = cut_sizes(tree.linkage, k, None, min_size, tree.sample_weight)
    found = Labellings(*nested_cuts(tree.linkage, counts, large))
    # Entry c is the height of the merge that leaves c groups.
    heights = np.concatenate([[0], tree.heights[::-1], [0]])
    below, above = heights[counts], heights[np.array(counts) - 1]
    fits = Fits(k, found, below, tree._distances(), Scaled.of(tree))
    if tree.method != "single":
        return fits
    # It finds groups of any shape, which silhouettes and the gap statistic cannot judge.
    splits = np.array([is_split(own[1:]) for own in found.sizes(None)])
    jumps = np.where(splits & (below > 0), above / np.where(below > 0, below, 1), 0)
    if (jump := jumps.max()) < JUMP:
        return fits
    reason = f"The next merge is {jump:.2g} times as high as the last one in this cut."
    return fits._replace(best=(k[np.argmax(jumps)], reason))


def _partitions(
    how: Method,
    data: Table | Dissimilarity,
    k: list[int],
    weight: np.ndarray | None,
    progress: bool | None,
) -> Fits:
    labels, costs = [], []
    with progress_bar(how.name, sum(k), progress) as advance:
        # The largest first, so that one too large is refused at once.
        for each in k[::-1]:
            fit = how.fit(data, each, sample_weight=weight, progress=False).announced()
            labels.append(to_host(fit.labels))
            costs.append(fit.within.sum())
            advance(each)
    distances = distances_for(data, fit, None, None, weight, how.options["backend"])
    return Fits(k, Labellings.of(labels[::-1]), np.array(costs[::-1]), *distances)


def _mixtures(
    how: Method,
    data: Table | Dissimilarity,
    k: list[int] | None,
    weight: np.ndarray | None,
    progress: bool | None,
    further: int | None = None,
) -> Fits:
    """One search gives the BIC of every size. Each size's best model is then fitted for labels.

    With `further`, only up to so many sizes beyond the best are.
    """
    k = k or list(range(1, USUAL_GROUPS + 1))
    # The winner's notes go into the reason.
    winner = how.fit(data, k, sample_weight=weight, progress=progress).fit
    # The best cell of each size is the last to be written.
    ranked = winner.bic_table.top(winner.bic_table.values.size)
    cells, labels = {size: (model, bic) for model, size, bic in ranked[::-1]}, {}
    for size, (model, _) in sorted(cells.items()):
        if further is not None and size > winner.n_components + further:
            break
        options = {"models": model, "sample_weight": weight, "progress": progress}
        # A size that only a start from its neighbours could fit is left out.
        with suppress(DegenerateError):
            fit = winner if size == winner.n_components else how.fit(data, size, **options).fit
            labels[size] = np.unique(to_host(fit.labels), return_inverse=True)[1]
    k, found = list(labels), Labellings.of(list(labels.values()))
    distances = distances_for(data, winner, None, None, weight, how.options["backend"])
    is_highest = all(bic <= winner.bic for _, bic in cells.values())
    among = "" if is_highest else " of the fits that are not overfitted"
    reason = f"It has the largest BIC{among}, under the model {winner.model}."
    best = winner.n_components, " ".join([reason, *winner.notes])
    return Fits(k, found, np.array([cells[g][1] for g in k]), *distances, best)


def _without_strays(
    points: Array,
    weight: np.ndarray | None,
    found: Labellings,
    splits: np.ndarray,
    backend: Backend,
) -> tuple[Array, Array | None]:
    """Far rows would stretch the box of noise, so those that the top cuts take off are left out."""
    first = int(np.argmax(splits))
    kept = found.labels[:, first] >= 0
    if first:
        before = found.labels[:, first - 1]
        kept &= before == np.argmax(found.sizes(weight)[first - 1][1:])
    if kept.any() and not kept.all():
        rows = np.flatnonzero(kept[found.cells])
        points = backend.xp.take(points, backend.asarray(rows), axis=0)
        weight = None if weight is None else weight[rows]
    return points, None if weight is None else backend.asarray(weight)


def _deciding_columns(distances: Dissimilarity, points: Array, labels: np.ndarray) -> list[Any]:
    """The columns of Gower's distance that vary, but not within any group."""
    if distances.types is None:
        return []
    rows, found = np.flatnonzero(labels >= 0), []
    for j, name in enumerate(distances.types):
        values = to_host(points[:, j])[rows]
        known = ~np.isnan(values)
        # One value of each group, whichever is written last.
        usual = np.full(labels.max() + 1, np.nan)
        usual[labels[rows][known]] = values[known]
        if (values == usual[labels[rows]])[known].all() and len(set(usual[~np.isnan(usual)])) > 1:
            found.append(name)
    return found

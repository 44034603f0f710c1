"""`hclust`: checks the arguments, and has the tree built."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from arrayclust.backend.calls import public_call
from arrayclust.backend.gpu import cpu_only
from arrayclust.common.arguments import flag, whole_number
from arrayclust.common.notes import warn
from arrayclust.common.types import (
    BackendName,
    ColumnLike,
    LinkageName,
    MetricLike,
    Standardize,
    TableLike,
)
from arrayclust.distance.dissimilarity import Dissimilarity
from arrayclust.distance.intent import as_dissimilarity
from arrayclust.hierarchy.engine import plan
from arrayclust.hierarchy.engine.build import Builder
from arrayclust.hierarchy.graph.adjacency import read_edges
from arrayclust.hierarchy.graph.build import build_in_graph, require_graph_method
from arrayclust.hierarchy.graph.pieces import in_one_piece
from arrayclust.hierarchy.linkages import linkage_named
from arrayclust.hierarchy.tree.leaf_order import optimally_ordered, require_orderable
from arrayclust.hierarchy.tree.outliers import SIZE_ROUNDING
from arrayclust.hierarchy.tree.tree import Tree
from arrayclust.table.weights import read_weights

if TYPE_CHECKING:
    from dask.distributed import Client


@public_call
def hclust(
    table: TableLike | Dissimilarity,
    method: LinkageName = "complete",
    *,
    metric: MetricLike | None = None,
    connectivity: object = None,
    min_samples: int | None = None,
    sample_weight: ColumnLike | None = None,
    standardize: Standardize = False,
    optimal_ordering: bool = False,
    memory_limit: float | None = None,
    client: "Client | None" = None,
    backend: BackendName | None = None,
    progress: bool | None = None,
) -> Tree:
    """Cluster the rows of a table hierarchically, giving the exact agglomerative tree.

    Identical rows merge first. Among equally close pairs, the one whose clusters begin earliest in
    the table goes first; in single linkage, the one whose two closest rows come earliest.

    Parameters
    ----------
    table : array, data frame or Dissimilarity
        At least 2 rows, or their distances from `dist`, `gower` or `precomputed`.
    method : str, default "complete"
        The linkage: "single", "complete", "average", "weighted" (R's "mcquitty"), "ward" (R's
        "ward.D2"), "ward.D", "centroid" or "median". Heights are SciPy's. R's "centroid" and
        "median" expect squared distances, and then give the squares of these heights.
    metric : str or callable, optional
        As in `dist`, or "precomputed" if `table` holds distances. By default Euclidean if every
        column holds numbers, and otherwise Gower's.
    connectivity : (n, n) sparse matrix, array or data frame, optional
        Merge only neighbours, so that each group is a contiguous region. Two rows are neighbours if
        either of their two cells is not 0. For "ward" under Euclidean distance, and for "complete",
        "average" and "single", which then go by the distances between neighbours alone. The trees
        are scikit-learn's. A graph in several pieces is joined, with a warning.
    min_samples : int, optional
        For single linkage: make a density tree, as HDBSCAN does. Each row has a radius that takes
        in this many rows, itself included, and two rows merge at no less than either's radius. So
        sparse rows cannot chain groups together.
    sample_weight : (n,) array, optional
        A positive weight for each row. A whole number acts as that many copies of the row.
    standardize : bool or {"standard", "range", "robust", "log"}, default False
        Scale the columns first by this method of `scale`; True means "standard". New rows are
        scaled alike. For Gower's distance, any of these means robust ranges and balanced weights,
        after the logarithms of "log".
    optimal_ordering : bool, default False
        Order the leaves so that neighbours are as near as the tree allows. It takes cubic time, and
        is limited to 5,000 rows.
    memory_limit : float, optional
        The most bytes of distances to store: 1 GiB by default, or up to half of a GPU. Whatever
        does not fit is recomputed. All other memory is linear in the size of the table, except for
        `optimal_ordering` and for a few metrics, such as your own function, under which every
        distance is stored to be checked.
    client : distributed.Client, optional
        A Dask client, whose workers share each round's search for nearest neighbours.
    backend : {"numpy", "cupy", "auto"}, optional
        Where to compute. By default as `use_backend` or `set_backend` says, or else where
        the table lives.
    progress : bool, optional
        Whether to show a progress bar. By default a long run shows one in a terminal or
        notebook.

    Returns
    -------
    Tree
        Cut it with `cutree`, or draw it with its `plot`.

    Raises
    ------
    ValueError
        If a pair of rows has no distance. Also if `table` could be either points or distances, as a
        flat list could: pass `dist(x)` or `precomputed(x)` to say which.

    Examples
    --------
    >>> tree = ac.hclust([[0], [1], [5], [7]], "average")
    >>> tree.heights.tolist()
    [1.0, 2.0, 5.5]
    >>> ac.cutree(tree, k=2).tolist()
    [0, 0, 1, 1]
    """
    linkage, optimal_ordering = linkage_named(method), flag("optimal_ordering", optimal_ordering)
    if min_samples is not None:
        min_samples = whole_number("min_samples", min_samples, 1)
        if linkage.name != "single":
            raise ValueError(f"min_samples is for method='single', not {linkage.name!r}.")
    if connectivity is not None and (min_samples is not None or client is not None):
        other = "client" if min_samples is None else "min_samples"
        raise ValueError(f"connectivity does not go with {other}. Leave one of them out.")
    estimate = partial(plan.effort, linkage, metric) if connectivity is None else cpu_only
    distances = as_dissimilarity(
        table,
        metric,
        standardize=standardize,
        sample_weight=sample_weight,
        backend=backend,
        estimate=estimate,
        may_borrow=True,
    )
    if (n := distances.n) < 2:
        raise ValueError("A tree needs at least 2 rows, but there is only 1.")
    if optimal_ordering:
        require_orderable(n)
    if connectivity is None:
        estimate = partial(plan.effort, linkage, distances.metric)
    reader = distances.reader(backend, estimate)
    weights = read_weights(sample_weight, n, reader.rows)
    if min_samples is not None and weights.sum() < min_samples * (1 - SIZE_ROUNDING):
        raise ValueError(
            f"min_samples is {min_samples:,}, but the table has only {weights.sum():,.10g} rows"
            + ("." if sample_weight is None else " by weight. Weights count as repeated rows.")
        )
    limit = plan.memory_limit(memory_limit, reader.backend)
    edges = None
    if connectivity is not None:
        require_graph_method(linkage, reader.space, reader.metric)
        edges = read_edges(connectivity, n, reader.rows)
    reader = reader.fully_defined(progress)
    if edges is None:
        builder = Builder(linkage, reader.backend, limit, client, progress, min_samples=min_samples)
        matrix, run = builder.build(reader.space, weights)
    else:
        space = reader.space.made()
        edges, pieces = in_one_piece(edges, space, reader.backend, progress)
        if pieces > 1:
            # The second sentence is scikit-learn's, which programs filter by.
            warn(
                f"connectivity leaves the rows in {pieces:,} separate pieces. Completing it to "
                "avoid stopping the tree early: the closest rows of every two pieces become "
                "neighbours, so a group may span several pieces."
            )
        matrix, run = build_in_graph(space, weights, edges, linkage, reader.backend, progress)
    if optimal_ordering:
        matrix = optimally_ordered(matrix, replace(reader, space=reader.space.made()), progress)
    weighted = None if sample_weight is None else weights
    return Tree(
        matrix,
        linkage.name,
        # Only now, when the clusters have given their memory back.
        distances._owning(),
        sample_weight=weighted,
        backend=reader.backend.name,
        run=run,
        min_samples=min_samples,
    )

"""From a space of rows to the linkage matrix: setting the merge loop up, and reading it out."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from arrayclust.backend.arrays import indices, times_power_of_two, to_host
from arrayclust.backend.gpu import current_card
from arrayclust.backend.memory import give_back
from arrayclust.backend.selection import Backend
from arrayclust.common.progress import Advance, progress_bar
from arrayclust.distance.lookup import lookup_space
from arrayclust.distance.reader import condensed
from arrayclust.distance.rounding import refuse_lost_squares, sampled_rows
from arrayclust.distance.space import WORKING_EXPONENT, Space
from arrayclust.hierarchy.clusters.base import Clusters, NearTieError
from arrayclust.hierarchy.clusters.centres import Centres, LoneCentres
from arrayclust.hierarchy.clusters.density import DensityForest
from arrayclust.hierarchy.clusters.forest import Forest
from arrayclust.hierarchy.clusters.members import MemberClusters
from arrayclust.hierarchy.engine import forecast, plan
from arrayclust.hierarchy.engine.assembly import in_merge_order, linkage_matrix
from arrayclust.hierarchy.engine.merge_loop import STEPS_PER_ROW, Merges, merge_all
from arrayclust.hierarchy.engine.row_order import arrange
from arrayclust.hierarchy.engine.run import Run
from arrayclust.hierarchy.linkages import Linkage
from arrayclust.hierarchy.schedules.base import Schedule
from arrayclust.hierarchy.schedules.closest_first import ClosestFirst
from arrayclust.hierarchy.schedules.reciprocal import Reciprocal
from arrayclust.hierarchy.schedules.spanning import Spanning
from arrayclust.kernels import portable
from arrayclust.kernels.dispatch import host_primitives
from arrayclust.kernels.work import pair_work
from arrayclust.table.duplicates import first_copies

if TYPE_CHECKING:
    from dask.distributed import Client

TREE_ADVICE = (
    "Build the tree on a sample and label the other rows with tree.predict, or use kmeans. Ward "
    "and single linkage are far quicker than the others on few columns."
)


@dataclass(frozen=True)
class Builder:
    linkage: Linkage
    backend: Backend
    memory_limit: int
    client: "Client | None"
    progress: bool | None
    # Rules out matrix products, whose rounding could settle a tie.
    exact: bool = False
    # For a density tree, the weight within each row's radius.
    min_samples: float | None = None

    def build(self, space: Space, weights: np.ndarray) -> tuple[np.ndarray, Run]:
        """Identical rows are taken out first, and put back as the first merges at their height."""
        linkage, n = self.linkage, len(weights)
        if linkage.power * space.power == 2:
            _refuse_lost_squares(space, linkage)
        copy_of = to_host(first_copies(space.made().points))
        if getattr(space.measure, "undefined", 0) > 0:
            # Two rows with nothing to compare are not 0 apart, though they are identical.
            copy_of = np.where(to_host(space.own_values()) > 0, np.arange(n), copy_of)
        is_copy = copy_of != np.arange(n)
        distinct, copies = np.flatnonzero(~is_copy), np.flatnonzero(is_copy)
        if copies.size:
            space = space.rows(self.backend.asarray(distinct))
            copies = copies[np.argsort(copy_of[copies], kind="stable")]
        if size := plan.bytes_to_precompute(space, self.memory_limit):
            space = lookup_space(condensed(space, self.backend, self.backend, self.progress))
        # Weights are brought near 1 by an even power of two, so heights scale back exactly.
        weight_exponent = 2 * (math.frexp(weights.max())[1] // 2)
        summed = np.bincount(copy_of, np.ldexp(weights, -weight_exponent))[distinct]
        needed = self.min_samples and math.ldexp(self.min_samples, -weight_exponent)
        inner = replace(self, memory_limit=self.memory_limit - size, min_samples=needed)
        merges, radii, run = inner._merge(space, summed)
        give_back(self.backend)

        # If the searches have loaded the kernels, the loops may as well use them.
        work = max(plan.LOOP_WORK * n, pair_work(len(distinct) ** 2, 0))
        kernels = host_primitives(self.backend, work)
        first, second, heights = in_merge_order(
            merges.first, merges.second, merges.height, linkage, kernels
        )
        if linkage.ward:
            space = replace(space, exponent=space.exponent + weight_exponent // linkage.power)
        # A sum is of distances to the linkage's power; a least or greatest, of the measure itself.
        power = 1 / linkage.power if linkage.reduction == "sum" else space.power
        if copies.size:
            heights = np.append(radii[np.searchsorted(distinct, copy_of[copies])], heights)
            first = np.append(copy_of[copies], distinct[first])
            second = np.append(copies, distinct[second])
        heights = space.to_distances(np.maximum(heights, 0), power)
        if self.min_samples and copies.size:
            order = np.argsort(heights, kind="stable")
            first, second, heights = first[order], second[order], heights[order]
        return linkage_matrix(first, second, heights, kernels), run

    def _merge(self, space: Space, weights: np.ndarray) -> tuple[Merges, np.ndarray, Run]:
        """The merges, the height at which each row would merge with a copy, and their record."""
        n, seconds = len(weights), self._expected_seconds(space, weights)
        bar = progress_bar(
            "hclust", STEPS_PER_ROW * n, self.progress, TREE_ADVICE, expected_seconds=seconds
        )
        with bar as advance:
            merges, schedule = self._run(space, weights, advance)
        path, kernels = schedule.clusters.path, schedule.clusters.kernels.TRAITS.name
        terms, radii = schedule.clusters.terms, np.zeros(n)
        if terms.floored:
            radii[to_host(terms.rank)] = to_host(terms.size)
        return merges, radii, Run(path, kernels, n, schedule.rounds, schedule.searches)

    def _run(self, space: Space, weights: np.ndarray, advance: Advance) -> tuple[Merges, Schedule]:
        with suppress(NearTieError):
            merges = merge_all(schedule := self._schedule(space, weights), advance)
            if schedule.clusters.doubt:
                heights = np.sort(merges.height)
                schedule.clusters.require_apart(heights[:-1], heights[1:])
            return merges, schedule
        # The first matrix must go before another is made.
        del schedule
        return replace(self, exact=True)._run(space, weights, advance)

    def _schedule(self, space: Space, weights: np.ndarray) -> Schedule:
        linkage, backend = self.linkage, self.backend
        as_points = plan.searches_points(space, linkage, self.memory_limit)
        space, weight = space if as_points else space.made(), backend.asarray(weights)
        start = arrange(
            space, weight, backend, as_points=as_points, client=self.client, limit=self.memory_limit
        )
        if self.min_samples:
            return Spanning(DensityForest(start, linkage, self.min_samples))
        if linkage.reduction == "min":
            return Spanning(Forest(start, linkage))
        if not as_points:
            clusters: Clusters = MemberClusters(start, linkage, self.memory_limit, self.exact)
        else:
            clusters = (Centres if linkage.reducible else LoneCentres)(start, linkage)
        return Reciprocal(clusters) if linkage.reducible else ClosestFirst(clusters)

    def _expected_seconds(self, space: Space, weights: np.ndarray) -> float:
        def visits_every_pair(count: int) -> bool:
            some = np.linspace(0, len(weights) - 1, count).astype(np.int64)
            sample = space.rows(self.backend.asarray(some))
            schedule = self._run(sample, weights[some], lambda _: None)[1]
            clusters = schedule.clusters
            return not clusters.terms.boxed or (
                isinstance(clusters, MemberClusters) and not clusters.skips_pairs
            )

        if self.backend.name == "cupy":
            # A sample would time the launches. Clusters of rows measure each pair at least once,
            # and the pace of the first round shows what searches of points will take.
            as_points = plan.searches_points(space, self.linkage, self.memory_limit)
            work = 0 if as_points else pair_work(len(weights) ** 2, space.measure.width)
            return work / current_card().pace
        if self.linkage.reducible:
            return forecast.by_samples(len(weights), visits_every_pair)
        return forecast.one_merge_at_a_time(len(weights), space.measure.width)


def _refuse_lost_squares(space: Space, linkage: Linkage) -> None:
    """For a linkage that squares the distances. Euclidean ones were checked by `dist`."""
    some = space.rows(sampled_rows(indices(space.points.shape[0], space.held))).made().points
    apart = portable.distances(space.measure, some, some)
    # Distances that have a unit were scaled to bring the largest value to the working size.
    largest = math.ldexp(0.5, min(WORKING_EXPONENT + space.exponent, 1024))
    way_out = f"Lower it, or use average or complete linkage: {linkage.name} needs the squares."
    with np.errstate(over="ignore"):
        refuse_lost_squares(times_power_of_two(apart, space.exponent), largest, way_out)

"""The bundles of arrays that the primitives take."""

from typing import NamedTuple

from arrayclust.backend.arrays import Array


class Gauge(NamedTuple):
    """Turns a raw value for clusters a and b into their linkage distance:

        (raw / (mass[a] mass[b]) + offset[a] + offset[b]) * 2 size[a] size[b] / (size[a] + size[b])

    The last factor is Ward's and applies only if `ward`. Clusters with the same `label` are
    infinitely far apart, and so is one with an infinite offset, which marks it as merged away.
    Of equally near clusters the one of lowest `rank` wins. `boxed` says that the clusters are
    numbered in spatial order, and that boxes around them are worth building.
    """

    label: Array
    offset: Array
    mass: Array
    size: Array
    rank: Array
    ward: bool
    boxed: bool


class Members(NamedTuple):
    """Rows sorted by their `owner`, with the `weight` that each has in a sum."""

    points: Array
    owner: Array
    weight: Array


class Reduction(NamedTuple):
    """How pairs of rows make one raw value: measure ** `power`, then the largest or the sum."""

    largest: bool
    power: float


class Densities(NamedTuple):
    """F mixtures of up to G components in d columns, ready to evaluate.

    A component's log density and proportion are `constant` - |whiten (x - centre) - bias|² / 2.
    `whiten` is (F, G, d, d) and lower triangular, or (F, G, d) for diagonal covariances. Mixtures
    with fewer components end in constants of -inf. `noise` is (F,): one more, flat, log density.
    """

    centre: Array
    whiten: Array
    bias: Array
    constant: Array
    noise: Array


class Moments(NamedTuple):
    """Sums over rows for each mixture, which add up across tiles.

    `count`, `first` and `second` are the moments of x - centre under each component's
    probabilities; `second` has the shape of `whiten`. `classified` is the log-likelihood with every
    row given wholly to its likeliest component.
    """

    count: Array
    first: Array
    second: Array
    noise: Array
    loglik: Array
    classified: Array


class Tally(NamedTuple):
    """For each centre, the moments of x - centre by column; and how many labels `changed`."""

    count: Array
    first: Array
    second: Array
    changed: Array

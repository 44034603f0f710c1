"""The eight linkages, as formulas.

With D the distance to the linkage's `power`, and S(A, B) the mean of D over pairs of rows, each
sum-based linkage is a function of S alone. With v(A) = S(A, A) / 2:

    average, weighted:  S(A, B)
    centroid, median:   S(A, B) - v(A) - v(B)
    ward, ward.D:       (S(A, B) - v(A) - v(B)) * 2 |A| |B| / (|A| + |B|)

These equal the recurrences of Lance and Williams (1967) under any dissimilarity. Where D is a
squared Euclidean distance, the centroid form is the squared distance between the means.
"""

from dataclasses import dataclass
from typing import Literal

from arrayclust.backend.arrays import Array
from arrayclust.common.arguments import choose


@dataclass(frozen=True)
class Linkage:
    """One linkage, in the terms of the formulas above.

    `reduction` combines the pairs of rows. `halves` means that two merging clusters count equally,
    whatever their sizes. `centred` subtracts v(A) and v(B), and `ward` applies the size factor.
    """

    name: str
    reduction: Literal["min", "max", "sum"] = "sum"
    power: int = 1
    halves: bool = False
    centred: bool = False
    ward: bool = False

    @property
    def reducible(self) -> bool:
        """Whether a merge never brings a cluster nearer to a third than its nearer part was."""
        return self.ward or not self.centred

    def share(self, size_a: Array, size_b: Array) -> Array:
        """How much of the merged cluster is b."""
        return size_b / (size_b + (size_b if self.halves else size_a))


def merged_spread(share: Array, spread_a: Array, spread_b: Array, apart: Array) -> Array:
    """v of a merged cluster, from that of its parts and the centroid form between them."""
    return (1 - share) * spread_a + share * spread_b + share * (1 - share) * apart


LINKAGES = {
    linkage.name: linkage
    for linkage in (
        Linkage("single", "min"),
        Linkage("complete", "max"),
        Linkage("average"),
        Linkage("weighted", halves=True),
        Linkage("ward", power=2, centred=True, ward=True),
        Linkage("ward.D", centred=True, ward=True),
        Linkage("centroid", power=2, centred=True),
        Linkage("median", power=2, halves=True, centred=True),
    )
}
_NAMES_IN_R = {"mcquitty": "weighted", "ward.D2": "ward"}


def linkage_named(method: str) -> Linkage:
    name = choose("method", method, (*LINKAGES, *_NAMES_IN_R))
    return LINKAGES[_NAMES_IN_R.get(name, name)]

"""The names of the covariance models.

A covariance is volume * orientation @ shape @ orientation.T. A model's three letters say whether
volume, shape and orientation are Equal across components, Variable, or the Identity.
"""

from collections.abc import Iterable
from functools import cache

from arrayclust.common.arguments import choose

DIAGONAL = {
    "EII": "spherical, equal volume",
    "VII": "spherical, varying volume",
    "EEI": "diagonal, equal volume and shape",
    "VEI": "diagonal, equal shape",
    "EVI": "diagonal, equal volume",
    "VVI": "diagonal, varying volume and shape",
}
FULL = {
    "EEE": "ellipsoidal, equal volume, shape and orientation",
    "VEE": "ellipsoidal, equal shape and orientation",
    "EVE": "ellipsoidal, equal volume and orientation",
    "VVE": "ellipsoidal, equal orientation",
    "EEV": "ellipsoidal, equal volume and shape",
    "VEV": "ellipsoidal, equal shape",
    "EVV": "ellipsoidal, equal volume",
    "VVV": "ellipsoidal, varying volume, shape and orientation",
}
# The one model whose components all have the same full covariance.
SHARED = "EEE"
ONE_COLUMN = {"E": "one column, equal variance", "V": "one column, varying variance"}
# Latent class analysis: the only model for a table of categories alone.
CLASSES = "LCA"
DESCRIPTIONS = DIAGONAL | FULL | ONE_COLUMN | {CLASSES: "categories alone"}
# Fraley and Raftery give no prior for these, and R leaves them out of a search that has one.
WITHOUT_PUBLISHED_PRIOR = ("VEE", "EVE", "VVE", "EVV")


def model_names(
    given: str | Iterable[str] | None, rows: float, d: int, has_prior: bool
) -> list[str]:
    """The models asked for, or those that suit the table."""
    if given is None:
        if d <= 1:
            return list(ONE_COLUMN) if d else [CLASSES]
        names = DIAGONAL if rows <= d else DIAGONAL | FULL
        return [name for name in names if not (has_prior and name in WITHOUT_PUBLISHED_PRIOR)]
    listed = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    chosen = [choose("model", name, DESCRIPTIONS) for name in listed]
    if not chosen:
        raise ValueError("models is empty. Name at least one, or leave it out.")
    if not d:
        return [CLASSES]
    if CLASSES in chosen:
        raise ValueError(
            f"Model {CLASSES!r} is for categories alone, but the table has {d} columns of numbers. "
            "Give them a categorical dtype, or leave models out."
        )
    if d > 1 and (single := set(chosen) & set(ONE_COLUMN)):
        raise ValueError(
            f"Model {min(single)!r} is for one column, but the table has {d}. "
            f"The choices are {', '.join(DIAGONAL | FULL)}."
        )
    # In one column only the volume is left to differ.
    return list(dict.fromkeys(name[0] if d == 1 else name for name in chosen))


def fitted_as(model: str, components: int) -> str:
    """The three-letter model that gives the same fit."""
    model = "VVI" if model == CLASSES else model.ljust(3, "I")
    return model.replace("E", "V") if components <= 1 else model


@cache
def parameter_count(
    model: str, components: int, d: int, *, noise: bool = False, levels: int = 0
) -> int:
    """Free parameters, with this many free `levels` in each component.

    As in R, noise adds its proportion and its density.
    """
    copies = {"I": 0, "E": min(components, 1), "V": components}
    each = zip(model.ljust(3, "I"), (1, d - 1, d * (d - 1) // 2), strict=True)
    covariances = sum(copies[letter] * size for letter, size in each) if d else 0
    return covariances + components * (d + levels + 1) - 1 + (2 if noise else 0)

"""Latitudes and longitudes: which column is which, and their points on the globe."""

import math
import re

import numpy as np

from arrayclust.backend.arrays import Array, first_true
from arrayclust.backend.namespace import array_namespace
from arrayclust.table.row_names import row_label
from arrayclust.table.table import Table

# Words end at anything but a letter, and at a change of case, as in pickupLat or GPSLon.
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
# A pole may be overshot by this share, as float32's pi / 2 does.
POLE_ROUNDING = 1e-6


def latitude_first(table: Table, values: Array, metric: str) -> Array:
    """The table's two columns, swapped if their names say that the longitude comes first."""
    names = [str(column.name) for column in table.columns]
    if len(names) != 2 or (_coordinate(names[0]) == _coordinate(names[1]) is not None):
        raise ValueError(
            f"{metric} takes two columns, a latitude and a longitude, but these are {names}."
        )
    first, second = (name.lower() for name in names)
    # Names such as startlon and startlat have no words, but differ in nothing else.
    is_pair = any(
        first[: found.start()] + "lat" + first[found.end() :] == second
        for found in re.finditer("long?|lng", first)
    )
    if is_pair or _coordinate(names[0]) == "longitude" or _coordinate(names[1]) == "latitude":
        return array_namespace(values).flip(values, axis=1)
    return values


def _coordinate(name: str) -> str | None:
    words = {word.lower() for word in _WORD.findall(name)}
    is_latitude = "lat" in words or "latitude" in name.lower()
    is_longitude = bool(words & {"lon", "lng"}) or "longitude" in name.lower()
    if is_latitude != is_longitude:
        return "latitude" if is_latitude else "longitude"
    # "long" is also a plain word, as in long_haul_lat.
    return "longitude" if "long" in words and not is_latitude else None


def from_degrees(values: Array, names: np.ndarray | None) -> Array:
    """Rows of length 1, from latitudes and longitudes."""
    way_out = "great_circle takes latitude and then longitude, in degrees."
    _require_on_globe(values, names, 90.0, way_out)
    return _points(values * (math.pi / 180))


def from_radians(values: Array, names: np.ndarray | None) -> Array:
    way_out = (
        "haversine takes latitude and then longitude, in radians. For degrees use 'great_circle', "
        "which gives kilometres."
    )
    _require_on_globe(values, names, math.pi / 2, way_out)
    return _points(values)


def to_degrees(points: np.ndarray) -> np.ndarray:
    """The latitudes and longitudes of rows of length 1."""
    x, y, z = points.T
    return np.degrees(np.column_stack([np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)]))


def _require_on_globe(values: Array, names: np.ndarray | None, pole: float, way_out: str) -> None:
    xp = array_namespace(values)
    for j, (what, most) in enumerate([("latitude", pole), ("longitude", 4 * pole)]):
        if at := first_true(xp.abs(values[:, j]) > most * (1 + POLE_ROUNDING)):
            raise ValueError(
                f"{row_label(at[0], names)} has a {what} of {float(values[at[0], j]):g}. {way_out}"
            )


def _points(radians: Array) -> Array:
    xp, up, around = array_namespace(radians), radians[:, 0], radians[:, 1]
    return xp.stack([xp.cos(up) * xp.cos(around), xp.cos(up) * xp.sin(around), xp.sin(up)], axis=1)

"""Records to and from JSON. Arrays are kept apart, and names and levels keep their types."""

import base64
import datetime as dt
from collections.abc import Mapping
from decimal import Decimal
from itertools import repeat
from numbers import Integral, Real
from typing import Any, cast

import numpy as np


def encode(value: object, arrays: list[np.ndarray]) -> Any:
    if isinstance(value, np.ndarray) and value.dtype == object:
        return {"objects": list(map(to_json, value.tolist()))}
    if isinstance(value, np.ndarray):
        arrays.append(value)
        return {"array": len(arrays) - 1}
    if isinstance(value, dict):
        return {"dict": [[to_json(key), encode(x, arrays)] for key, x in value.items()]}
    if isinstance(value, list | tuple):
        return {"list" if isinstance(value, list) else "tuple": [encode(x, arrays) for x in value]}
    return to_json(value)


def decode(item: Any, arrays: Mapping[str, np.ndarray]) -> Any:
    """The inverse of `encode` and `to_json`."""
    if not isinstance(item, dict):
        return item
    ((kind, value),) = item.items()
    if kind in ("pandas gap", "Timestamp", "zoned Timestamp", "Timedelta", "Interval", "Period"):
        import pandas as pd

        readers: dict[str, Any] = {
            "pandas gap": lambda x: {"NA": pd.NA, "NaT": pd.NaT}[x],
            "Timestamp": pd.Timestamp,
            "zoned Timestamp": lambda x: pd.Timestamp(x[0]).tz_convert(x[1]),
            "Timedelta": pd.Timedelta,
            "Interval": lambda x: pd.Interval(*map(decode, x, repeat(arrays))),
            "Period": lambda x: pd.Period(ordinal=x[0], freq=x[1]),
        }
    else:
        readers = {
            "objects": lambda x: np.fromiter(map(decode, x, repeat(arrays)), object, len(x)),
            "array": lambda at: arrays[f"array_{at}"],
            "dict": lambda x: {decode(key, arrays): decode(each, arrays) for key, each in x},
            "list": lambda x: [decode(each, arrays) for each in x],
            "tuple": lambda x: tuple(map(decode, x, repeat(arrays))),
            "numpy time": lambda x: np.int64(x[0]).astype(x[1]),
            "float32": np.float32,
            "bytes": base64.b64decode,
            "timedelta": lambda x: dt.timedelta(*x),
            "datetime": dt.datetime.fromisoformat,
            "date": dt.date.fromisoformat,
            "time": dt.time.fromisoformat,
            "Decimal": Decimal,
            # These two are only in format version 1.
            "record": lambda x: {"class": x[0]} | {k: decode(v, arrays) for k, v in x[1].items()},
            "host": lambda _: None,
        }
    return readers[kind](value)


def to_json(value: Any) -> Any:
    """Plain values as they are; others as a dict with one key, which says their type."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, np.datetime64 | np.timedelta64):
        return {"numpy time": [int(value.astype(np.int64)), value.dtype.str]}
    if isinstance(value, np.float32):
        return {"float32": float(value)}
    for kinds, plain in ((bool | np.bool_, bool), (Integral, int), (Real, float)):
        if isinstance(value, kinds):
            return plain(cast(Any, value))
    if type(value).__module__.startswith("pandas"):
        return _pandas_to_json(value)
    if isinstance(value, tuple):
        return {"tuple": list(map(to_json, value))}
    if isinstance(value, bytes):
        return {"bytes": base64.b64encode(value).decode()}
    if isinstance(value, dt.timedelta):
        return {"timedelta": [value.days, value.seconds, value.microseconds]}
    for kind in (dt.datetime, dt.date, dt.time, Decimal):
        if isinstance(value, kind):
            return {kind.__name__: str(value)}
    raise _unsupported(value)


def _unsupported(value: object) -> TypeError:
    return TypeError(
        f"Cannot save the name or level {value!r}, of type {type(value).__name__}. Convert that "
        "index or column to text."
    )


def _pandas_to_json(value: Any) -> Any:
    kind = type(value).__name__
    if kind in ("NAType", "NaTType"):
        # The key is part of the file format; it means a missing value.
        return {"pandas gap": kind.removesuffix("Type")}
    if kind == "Timestamp" and (zone := zone_name(value.tz)):
        return {"zoned Timestamp": [value.isoformat(), zone]}
    if kind == "Interval":
        # Both ends must load with one time zone, even one that is kept only as an offset.
        zone = getattr(decode(left := to_json(value.left), {}), "tz", None)
        right = to_json(value.right.tz_convert(zone) if zone else value.right)
        return {kind: [left, right, value.closed]}
    if kind == "Period":
        return {kind: [value.ordinal, value.freqstr]}
    if kind in ("Timestamp", "Timedelta"):
        return {kind: value.isoformat()}
    raise _unsupported(value)


def zone_name(zone: object) -> str | None:
    """The IANA name, as zoneinfo keeps it or as pytz does, which pandas 2 uses."""
    return getattr(zone, "key", None) or getattr(zone, "zone", None)

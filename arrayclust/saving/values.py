"""Users' own values, such as names and levels, as JSON."""

import base64
import datetime as dt
from decimal import Decimal
from numbers import Integral, Real
from typing import Any, cast

import numpy as np


def to_json(value: Any) -> Any:
    """Plain values as they are; others as a dict with one key, which says their type."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, np.datetime64 | np.timedelta64):
        return {"numpy time": [int(value.astype(np.int64)), value.dtype.str]}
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


def _unsupported(value: Any) -> TypeError:
    return TypeError(
        f"Cannot save the name or level {value!r}, of type {type(value).__name__}. Convert that "
        "index or column to text."
    )


def _pandas_to_json(value: Any) -> Any:
    kind = type(value).__name__
    if kind in ("NAType", "NaTType"):
        return None
    if kind == "Interval":
        return {kind: [to_json(value.left), to_json(value.right), value.closed]}
    if kind == "Period":
        return {kind: [value.ordinal, value.freqstr]}
    if kind in ("Timestamp", "Timedelta"):
        return {kind: value.isoformat()}
    raise _unsupported(value)


def from_json(item: Any) -> Any:
    if not isinstance(item, dict):
        return item
    ((kind, value),) = item.items()
    if kind in ("Interval", "Period", "Timestamp", "Timedelta"):
        import pandas as pd

        if kind == "Interval":
            return pd.Interval(*map(from_json, value))
        return (
            pd.Period(ordinal=value[0], freq=value[1])
            if kind == "Period"
            else getattr(pd, kind)(value)
        )
    readers: dict[str, Any] = {
        "numpy time": lambda x: np.int64(x[0]).astype(x[1]),
        "tuple": lambda x: tuple(map(from_json, x)),
        "bytes": base64.b64decode,
        "timedelta": lambda x: dt.timedelta(*x),
        "Decimal": Decimal,
        **{kind.__name__: kind.fromisoformat for kind in (dt.datetime, dt.date, dt.time)},
    }
    return readers[kind](value)

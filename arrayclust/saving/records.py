"""Results as JSON, with their arrays set aside.

The class names and field names below are the file format. Renaming one takes a new format version
and a migration; tests/saved holds files that must go on opening.
"""

from typing import Any

import numpy as np

from arrayclust.backend.arrays import to_host
from arrayclust.backend.selection import Backend, host, is_backend_array
from arrayclust.distance.dissimilarity import Dissimilarity
from arrayclust.distance.gower import GowerCoder
from arrayclust.distance.gower_columns import Term
from arrayclust.distance.metrics import NumericCoder
from arrayclust.distance.precomputed import NoRows
from arrayclust.distance.space import Space
from arrayclust.hierarchy.tree import Run, Tree
from arrayclust.kernels.measures import Measure
from arrayclust.mixture.parameters import Parameters
from arrayclust.mixture.result import Distribution, Mixture, Shown
from arrayclust.mixture.scores import ScoreTable
from arrayclust.partition.result import KMeans
from arrayclust.projection.result import PCA
from arrayclust.saving.values import from_json, to_json
from arrayclust.table.columns import Column
from arrayclust.table.scaling import Scaling
from arrayclust.table.table import Schema

RESULTS = (Tree, Mixture, KMeans, PCA)
# Loading builds these and nothing else.
_CLASSES: dict[str, Any] = {
    kind.__name__: kind
    for kind in (
        *(*RESULTS, Run, Dissimilarity, Space, NumericCoder, GowerCoder, Term, NoRows),
        *(Distribution, Parameters, Shown, ScoreTable, Schema, Column, Scaling, *Measure.__args__),
    )
}


def encode(value: Any, arrays: list[np.ndarray]) -> Any:
    if isinstance(value, Backend):
        return {"host": None}
    if _CLASSES.get(name := type(value).__name__) is type(value):
        fields = value._asdict() if hasattr(value, "_asdict") else value.__getstate__() or {}
        return {"record": [name, {key: encode(x, arrays) for key, x in fields.items()}]}
    if isinstance(value, np.ndarray) and value.dtype == object:
        return {"objects": list(map(to_json, value.tolist()))}
    if is_backend_array(value):
        arrays.append(to_host(value))
        return {"array": len(arrays) - 1}
    if isinstance(value, dict):
        return {"dict": [[to_json(key), encode(x, arrays)] for key, x in value.items()]}
    if isinstance(value, list | tuple):
        return {type(value).__name__: [encode(x, arrays) for x in value]}
    return to_json(value)


def decode(item: Any, arrays: Any) -> Any:
    if not isinstance(item, dict):
        return item
    ((kind, value),) = item.items()
    if kind == "record":
        record, fields = _CLASSES[value[0]], {key: decode(x, arrays) for key, x in value[1].items()}
        if issubclass(record, tuple):
            return record(**fields)
        built = object.__new__(record)
        vars(built).update(fields)
        return built
    readers: dict[str, Any] = {
        "host": lambda _: host(),
        "objects": lambda x: np.fromiter(map(from_json, x), object, len(x)),
        "array": lambda at: arrays[f"array_{at}"],
        "dict": lambda x: {from_json(key): decode(each, arrays) for key, each in x},
        "list": lambda x: [decode(each, arrays) for each in x],
        "tuple": lambda x: tuple(decode(each, arrays) for each in x),
    }
    return readers[kind](value) if kind in readers else from_json(item)

"""The base of every result. From its record come saving, loading, pickling and comparison."""

import os
from copy import deepcopy
from dataclasses import fields
from typing import Any, Self

from arrayclust.results import files
from arrayclust.results.records import KINDS, Record, on_host
from arrayclust.results.views import Viewed


class Result(Viewed):
    """A dataclass of plain public fields, one being `backend`, needs no record of its own."""

    def __init_subclass__(cls) -> None:
        KINDS.setdefault(cls.__name__, cls)

    def _record(self) -> Record:
        own = {field.name: getattr(self, field.name) for field in fields(self)}  # type: ignore[arg-type]
        return {"how": {"backend": own.pop("backend")}, **own}

    @classmethod
    def _from_record(cls, record: Record) -> Self:
        return cls(**record.pop("how"), **record)

    def _answer(self) -> Record:
        """What two backends must agree on."""
        return {key: value for key, value in self._record().items() if key != "how"}

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the result to one .npz file, which `arrayclust.load` opens.

        The file has no pickle in it, and opens on a machine without a GPU. It may hold your data: a
        tree keeps its rows or distances, and a mixture up to 5,000 rows for its plots.

        Parameters
        ----------
        path : str or path
            Exactly where to write; no suffix is added. A file already there is replaced only by a
            complete one.

        Raises
        ------
        TypeError
            If a name or level is of a type that cannot be saved. Convert it to text.

        Examples
        --------
        >>> ac.hclust([[0], [1], [5]]).save("tree.npz")
        >>> ac.load("tree.npz").heights.tolist()
        [1.0, 5.0]
        """
        files.save(type(self).__name__, on_host(self._record()), path)

    def __reduce__(self) -> tuple[Any, ...]:
        return self._from_record, (on_host(self._record()),)

    def __copy__(self) -> Self:
        # Copies bypass the record, which has no checksums and no function of the caller's.
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        twin = memo[id(self)] = object.__new__(type(self))
        vars(twin).update(deepcopy(vars(self), memo))
        return twin

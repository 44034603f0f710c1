"""The base of every result. From its record come saving, loading, pickling and comparison."""

import os
from dataclasses import fields
from typing import Any, Self

from arrayclust.results import files
from arrayclust.results.records import KINDS, Record, on_host


class Result:
    """A dataclass of plain public fields needs no more. Any other states its own record."""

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
        """Write one .npz file, with no pickle in it, for `arrayclust.load`."""
        files.save(type(self).__name__, on_host(self._record()), path)

    def __reduce__(self) -> tuple[Any, ...]:
        return self._from_record, (on_host(self._record()),)

    def __copy__(self) -> Self:
        # Not through the record: the copy shares the caller's arrays, so it needs their checksums.
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

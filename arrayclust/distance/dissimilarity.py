"""The lazy table of distances that `dist`, `gower` and `precomputed` return."""

from collections.abc import Hashable, Iterator
from copy import copy
from functools import partial
from typing import Any, Self

import numpy as np

from arrayclust.backend.arrays import Array, indices, to_host
from arrayclust.backend.calls import public_call
from arrayclust.backend.gpu import Estimate, cpu_only
from arrayclust.backend.memory import give_back
from arrayclust.backend.selection import Backend, backend_of, host, select
from arrayclust.common.progress import progress_bar
from arrayclust.common.types import BackendName, Frame, TableLike
from arrayclust.distance.gower.coder import GowerCoder
from arrayclust.distance.lookup import LookupCoder, stored_values
from arrayclust.distance.metrics import FUNCTION
from arrayclust.distance.numeric_coder import NumericCoder
from arrayclust.distance.reader import Reader, allocate, bands, condensed
from arrayclust.distance.space import Coder, Space
from arrayclust.kernels.work import all_pairs
from arrayclust.results.base import Result
from arrayclust.results.checksums import checksum
from arrayclust.results.records import Record
from arrayclust.results.views import Grid, View, logged_lines, scaled_note
from arrayclust.table.logarithms import logged_names
from arrayclust.table.new_rows import read_like
from arrayclust.table.output import Library, rows_frame
from arrayclust.table.row_names import UNNAMED, RowNames
from arrayclust.table.scaling import Scaling, logged_by
from arrayclust.table.table import Schema

_NO_MATRIX = "hclust takes the Dissimilarity itself, and needs no matrix."


class Dissimilarity(Result):
    """The distances between the rows of a table, computed when asked for.

    `dist`, `gower` and `precomputed` return one, and `hclust` and `silhouette` take it as it is.
    It holds the n rows and not the pairs, unless the distances were precomputed. Its arrays are
    float64, in the input's array library (NumPy for a data frame).

    Attributes
    ----------
    metric : str
        The metric's name: "precomputed" for given distances, "function" for your own function.
    n : int
        The number of rows, which `len` gives too.
    names : (n,) array or None
        The row names.
    backend : str
        The array library that holds the rows.
    types : dict or None
        For Gower's distance, the type used for each column.

    Examples
    --------
    >>> d = ac.dist([[0, 0], [3, 4], [6, 8]])
    >>> d.metric, d.n
    ('euclidean', 3)
    >>> d.condensed().tolist()
    [5.0, 10.0, 5.0]
    """

    def __init__(
        self,
        metric: str,
        coder: Coder,
        space: Space,
        rows: RowNames,
        origin: Backend,
        checksum: int | None = None,
    ) -> None:
        # `checksum` is given if `space` shares the caller's array, to detect later edits to it.
        self.metric, self.names, self.n = metric, rows.names, int(space.points.shape[0])
        self._coder, self._space, self.rows = coder, space, rows
        self._origin, self._checksum = origin, checksum

    @property
    def backend(self) -> str:
        """The name of the array library that holds the rows."""
        return backend_of(self._space.points).name

    @property
    def types(self) -> dict[Hashable, str] | None:
        """For Gower's distance, the type used for each column; otherwise None."""
        return self._coder.types if isinstance(self._coder, GowerCoder) else None

    @property
    def standardized(self) -> bool | None:
        """Whether `standardize` scaled the columns, or balanced Gower's distance."""
        coder = self._coder
        return coder.standardized if isinstance(coder, GowerCoder) else self._scaling is not None

    @property
    def logged(self) -> list[Any]:
        """The names of the columns that `standardize="log"` took in logarithms."""
        coder = self._coder
        if isinstance(coder, GowerCoder):
            return logged_names(coder.logarithms, coder.schema.columns)
        return (
            logged_by(coder.scaling, coder.schema.columns)
            if isinstance(coder, NumericCoder)
            else []
        )

    @property
    def _scaling(self) -> Scaling | None:
        """That of `standardize`, and not one that is part of the metric."""
        coder = self._coder
        if isinstance(coder, NumericCoder) and (self.logged or not coder.metric.divides_by):
            return coder.scaling
        return None

    def __len__(self) -> int:
        return self.n

    def _view(self) -> View:
        title = f"Dissimilarity of {self.n:,} rows: {self.metric}" + scaled_note(
            self.standardized, self.logged
        )
        view: View = [f"{title}, on {self.backend}", *logged_lines(self.logged)]
        if types := self.types:
            view = [*view, Grid(["type"], types, ([name] for name in types.values()))]
        return view

    def __array__(self, *args: Any, **keywords: Any) -> np.ndarray:
        raise TypeError(
            "A Dissimilarity is lazy. For a function that takes distances, call .condensed() or "
            ".square(). For one that takes rows, such as K-means or PCA, pass the table."
        )

    @public_call
    def condensed(
        self, *, backend: BackendName | None = None, progress: bool | None = None
    ) -> Array:
        """The distance of each pair of rows, as in R's `dist` and SciPy's `pdist`.

        Parameters
        ----------
        backend : {"numpy", "cupy", "auto"}, optional
            Where to compute. By default as `use_backend` or `set_backend` says, or else where
            the distances are kept.
        progress : bool, optional
            Whether to show a progress bar. By default a long run shows one in a terminal or
            notebook.

        Returns
        -------
        (n (n - 1) / 2,) array
            In the order (0, 1), (0, 2), ..., (1, 2), ... A pair that has no distance is NaN.

        Raises
        ------
        TooLargeError
            If the result would not fit in memory.

        Examples
        --------
        >>> ac.dist([0, 1, 5]).condensed().tolist()
        [1.0, 5.0, 4.0]
        """
        reader = self._reader_for_output(backend)
        return condensed(reader.space, reader.backend, self._origin, progress, _NO_MATRIX)

    @public_call
    def square(self, *, backend: BackendName | None = None, progress: bool | None = None) -> Array:
        """The distances as a symmetric matrix with a zero diagonal.

        Parameters
        ----------
        backend : {"numpy", "cupy", "auto"}, optional
            Where to compute. By default as `use_backend` or `set_backend` says, or else where
            the distances are kept.
        progress : bool, optional
            Whether to show a progress bar. By default a long run shows one in a terminal or
            notebook.

        Returns
        -------
        (n, n) array
            A pair that has no distance is NaN.

        Raises
        ------
        TooLargeError
            If the result would not fit in memory. `tiles` needs little.

        Examples
        --------
        >>> ac.dist([0, 1, 5]).square().tolist()
        [[0.0, 1.0, 5.0], [1.0, 0.0, 4.0], [5.0, 4.0, 0.0]]
        """
        n = self.n
        out = allocate((n, n), self._origin, f"The {n:,} x {n:,} matrix", _NO_MATRIX)
        return _filled(out, self.tiles(backend=backend), progress)

    def to_frame(self, library: Library = "pandas") -> Frame:
        """Give `square` as a data frame, with the rows' names on both sides.

        Parameters
        ----------
        library : {"pandas", "polars", "pyarrow"}, default "pandas"
            The kind of frame to make.

        Returns
        -------
        data frame
            The rows' names or numbers are the index in pandas, and otherwise the column "row".

        Examples
        --------
        >>> ac.dist([0, 1, 5]).to_frame().loc[0, 2].item()
        5.0
        """
        names = range(self.n) if self.names is None else self.names.tolist()
        return rows_frame(self.names, [*zip(names, to_host(self.square()), strict=True)], library)

    def tiles(self, *, backend: BackendName | None = None) -> Iterator[tuple[slice, Array]]:
        """The square matrix a few rows at a time, so that it need not fit in memory.

        Parameters
        ----------
        backend : {"numpy", "cupy", "auto"}, optional
            Where to compute. By default as `use_backend` or `set_backend` says, or else where
            the distances are kept.

        Yields
        ------
        rows : slice
            Which m rows of the matrix these are.
        tile : (m, n) array
            Their distances to every row.

        Examples
        --------
        >>> for rows, tile in ac.dist([0, 1, 5]).tiles():
        ...     print(rows.start, rows.stop, tile.max(axis=1).tolist())
        0 3 [5.0, 4.0, 5.0]
        """
        reader = self._reader_for_output(backend)
        space, xp = reader.space, reader.backend.xp
        for rows, band in bands(space, space.points, reader.backend):
            own = indices(band.shape[0], band)
            band[:, rows] = xp.where(own[:, None] == own, 0.0, band[:, rows])
            yield rows, self._origin.asarray(space.to_distances(band))
            del band
        give_back(reader.backend)

    @public_call
    def against(
        self,
        new_rows: TableLike,
        *,
        backend: BackendName | None = None,
        progress: bool | None = None,
    ) -> Array:
        """The distances from new rows to this table's rows.

        The first table's scaling, ranges and levels are used, so a new row's distances do not
        depend on the other new rows.

        Parameters
        ----------
        new_rows : array or data frame
            m rows with the table's columns.
        backend : {"numpy", "cupy", "auto"}, optional
            Where to compute. By default as `use_backend` or `set_backend` says, or else where
            the distances are kept.
        progress : bool, optional
            Whether to show a progress bar. By default a long run shows one in a terminal or
            notebook.

        Returns
        -------
        (m, n) array
            In the array library of `new_rows`. A pair that has no distance is NaN.

        Raises
        ------
        TypeError
            If the distances were precomputed, and so have no rows to compare with.

        Examples
        --------
        >>> ac.dist([[0, 0], [3, 4]]).against([[0, 4]]).tolist()
        [[4.0, 3.0]]
        """
        reader = self.reader(backend, None)
        new, origin = reader.new_rows(new_rows)
        m = new.points.shape[0]
        out = allocate((m, self.n), origin, f"The {m:,} x {self.n:,} distances", _NO_MATRIX)
        found = bands(new, reader.space.points, reader.backend)
        tiles = ((rows, origin.asarray(new.to_distances(band))) for rows, band in found)
        return _filled(out, tiles, progress)

    @public_call
    def reader(
        self, backend: BackendName | None = None, estimate: Estimate | None = all_pairs
    ) -> Reader:
        """Access to the distances for the library's own methods, and for contributors.

        To read distances in an analysis, use `tiles`, `condensed` or `square`.

        Parameters
        ----------
        backend : {"numpy", "cupy", "auto"}, optional
            Where to compute. By default as `use_backend` or `set_backend` says, or else where
            the distances are kept.
        estimate : callable, optional
            The job's effort on n rows of d columns, by which "auto" chooses. By default that of
            measuring every pair. With None, "auto" stays where the distances are kept.

        Returns
        -------
        arrayclust.distance.reader.Reader
            The prepared rows on that backend. `bands` and `upper_bands`, in the same module, read
            its `space` in tiles, which `space.to_distances` converts to the table's units.

        Examples
        --------
        >>> from arrayclust.distance.reader import bands
        >>> reader = ac.dist([0, 1, 5]).reader()
        >>> for rows, band in bands(reader.space, reader.space.points, reader.backend):
        ...     print(reader.space.to_distances(band)[0].tolist())
        [0.0, 1.0, 5.0]
        """
        self._verify("Restore it, or pass precomputed a copy.")
        estimate = cpu_only if self.metric == FUNCTION else estimate
        chosen = select(backend, self._space.held, estimate)
        space = self._space.on(chosen)
        return Reader(
            self.metric, space, self._coder, self.rows, backend=chosen, origin=self._origin
        )

    def _of_rows(self, rows: np.ndarray) -> "Dissimilarity | None":
        """`_among`, to be kept without the other rows; None if there are only distances."""
        return None if isinstance(self._coder, LookupCoder) else self._among(rows)

    def _among(self, rows: np.ndarray) -> "Dissimilarity":
        """The distances among some rows, coded as here."""
        space = self._space.rows(backend_of(self._space.points).asarray(rows))
        return Dissimilarity(self.metric, self._coder, space, UNNAMED, self._origin)

    @property
    def _schema(self) -> Schema:
        assert isinstance(self._coder, GowerCoder | NumericCoder)
        return self._coder.schema

    def _of_table(self, table: TableLike) -> "Dissimilarity":
        """The distances among the rows of another table, coded as here."""
        rows, where = read_like(table, self._schema), backend_of(self._space.points)
        space, origin = self._coder.new_rows(rows, self._space, where)
        return Dissimilarity(self.metric, self._coder, space, rows.rows, origin)

    def _shares(self) -> tuple[list[Any], np.ndarray, np.ndarray]:
        """The columns of a Gower distance, their shares of it, and which are due an even one."""
        if not isinstance(coder := self._coder, GowerCoder):
            raise TypeError(
                f"These are {self.metric} distances. Pass their table, or gower(table)."
            )
        spreads = coder.spreads(self._space.points)
        parts = coder.weight * np.array([spread.mean for spread in spreads])
        is_due = np.array([spread.is_due_even_share for spread in spreads])
        return list(coder.types), parts / (parts.sum() or 1), is_due

    def _categories(self) -> np.ndarray | None:
        """The rows' codes, if this is a Gower distance with both categories and other columns."""
        types = np.array(list((self.types or {}).values()))
        is_matched = np.isin(types, ["nominal", "symmetric", "asymmetric"])
        if is_matched.all() or not is_matched.any():
            return None
        return to_host(self._space.points)[:, is_matched]

    def _reader_for_output(self, backend: BackendName | None) -> Reader:
        return self.reader(backend, partial(all_pairs, returned=self._origin.name == "numpy"))

    def _on(self, backend: Backend) -> Self:
        moved = copy(self)
        moved._space = self._space.on(backend)
        return moved

    def _owning(self) -> Self:
        """With points of its own, in place of borrowed ones."""
        if not self._space.is_borrowed:
            return self
        own = copy(self)
        own._space = self._space.made()
        return own

    def _verify(self, way_out: str) -> None:
        if self._checksum is not None and checksum(stored_values(self._space)) != self._checksum:
            raise ValueError(
                "The array of distances was changed after precomputed() took it, and was too large "
                f"to copy. {way_out}"
            )

    def _record(self) -> Record:
        self._verify("To keep a tree without them, set its .dissimilarity to None.")
        if self.metric == FUNCTION:
            # A function cannot be saved, so its distances are saved instead.
            given = {"distances": stored_values(self.reader().fully_defined(None).space)}
            return {"metric": "precomputed", **self.rows._asdict(), **given}
        return {"metric": self.metric, **self.rows._asdict(), **self._coder.record(self._space)}

    @classmethod
    def _from_record(cls, record: Record) -> Self:
        coders: dict[str, Any] = {"gower": GowerCoder, "precomputed": LookupCoder}
        coder, space = coders.get(record["metric"], NumericCoder).from_record(record)
        rows = RowNames(record["names"], record["frame_index"])
        return cls(record["metric"], coder, space, rows, host())

    def _answer(self) -> Record:
        raise TypeError(
            "A Dissimilarity is lazy, so making one takes no time. Time what uses it, such as "
            "lambda table: ac.dist(table).condensed()."
        )


def _filled(out: Array, tiles: Iterator[tuple[slice, Array]], progress: bool | None) -> Array:
    with progress_bar("distances", out.shape[0], progress) as advance:
        for rows, tile in tiles:
            out[rows, :] = tile
            advance(rows.stop - rows.start)
    return out

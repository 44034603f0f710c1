"""The result of `mclust`."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self, overload

import numpy as np

from arrayclust.backend.arrays import Array, to_host
from arrayclust.backend.calls import public_call
from arrayclust.backend.memory import require_room
from arrayclust.backend.selection import host
from arrayclust.common.arguments import flag, whole_number
from arrayclust.common.types import BackendName, Frame, TableLike
from arrayclust.mixture.bic_table import ScoreTable, census
from arrayclust.mixture.columns.coding import Coding
from arrayclust.mixture.model.distribution import Distribution
from arrayclust.mixture.model.imputation import imputed
from arrayclust.mixture.model.names import CLASSES, DESCRIPTIONS
from arrayclust.mixture.model.parameters import Parameters
from arrayclust.mixture.model.valleys import without_valleys
from arrayclust.mixture.summary import how_read, parameter_lines, typical_lines, valley_lines
from arrayclust.results.base import Result
from arrayclust.results.checksums import pinned
from arrayclust.results.records import Record, attributes
from arrayclust.results.views import Grid, Text, View, as_text, counted, scaled_note
from arrayclust.table.numeric import without_infinity
from arrayclust.table.output import Library, rows_frame
from arrayclust.table.prepare import Prepared, prepare_new
from arrayclust.table.scaling import Scaling

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Shown(NamedTuple):
    """The numbers of some of the fitted rows, in their own units and on the host, for the plots."""

    x: np.ndarray
    labels: np.ndarray
    uncertainty: np.ndarray


@dataclass(repr=False, eq=False, kw_only=True)
class Mixture(Result):
    """A mixture of G components, Gaussian in d columns, and the search that chose it.

    `labels`, `probabilities` and `uncertainty` are in the input's array library.

    Attributes
    ----------
    model : str
        The covariance model, such as "VVV"; or "LCA" for categories alone.
    loglik : float
        The log-likelihood of the table, in its original units.
    n_parameters : int
        The number of free parameters.
    criterion : str
        "bic" or "icl": the score that chose this fit.
    bic_table, icl_table : ScoreTable
        The score of every model and size that was tried.
    n_iter : int
        The steps in this fit's last run of EM, on all rows.
    converged : bool
        Whether that run converged within `max_iter` steps.
    labels : array of shape (n,)
        Each row's likeliest component, from 0. Noise is -1.
    probabilities : array of shape (n, G)
        Each row's probability of each component. Noise adds a last column.
    uncertainty : array of shape (n,)
        1 minus each row's largest probability.
    sample_weight : ndarray of shape (n,) or None
        The rows' weights, if any were given.
    names : ndarray or None
        The rows' names, if the table has them.
    notes : list of str
        The warnings that `mclust` gave.
    standardized : bool
        Whether the columns were scaled by `standardize`.
    backend : str
        The backend that computed the fit.

    Examples
    --------
    >>> x = [1.0, 1.2, 0.8, 1.1, 0.9, 5.0, 5.2, 4.8, 5.1, 4.9]
    >>> fit = ac.mclust(x, 2, models="E", n_init=1)
    >>> fit.means.round(2).tolist(), fit.proportions.round(2).tolist()
    ([[1.0], [5.0]], [0.5, 0.5])
    """

    model: str
    loglik: float
    n_parameters: int
    criterion: str
    bic_table: ScoreTable
    icl_table: ScoreTable
    n_iter: int
    converged: bool
    labels: Array
    probabilities: Array
    uncertainty: Array
    sample_weight: np.ndarray | None
    names: np.ndarray | None
    notes: list[str]
    standardized: bool | None
    backend: str
    _distribution: Distribution
    # Of the numbers' scores, for `silhouette` and `profile`. The distribution is without it.
    _scaling: Scaling | None
    # As `mclust` takes them, so that `stability` can make the fit again.
    _prior: dict[str, np.ndarray] | None
    _noise_volume: float | None
    _shown: Shown
    # The rows of each label, with noise first.
    _counts: np.ndarray
    # The missing cells of each column of the coding.
    _missing: np.ndarray
    # The frame library that the table came in, if any.
    _library: str | None

    @property
    def n_components(self) -> int:
        """The number of Gaussian components, G. Noise is not counted."""
        return self._distribution.size

    @property
    def bic(self) -> float:
        """2 loglik - n_parameters * ln(n). As in R, larger is better."""
        return self.bic_table[self.model, self.n_components]

    @property
    def icl(self) -> float:
        """The BIC less a penalty for overlap between the components. Larger is better."""
        return self.icl_table[self.model, self.n_components]

    @property
    def columns(self) -> list[Any]:
        """The names of the d Gaussian columns. The categories are in `level_probabilities`."""
        coding = self._distribution.coding
        return [column.name for column in coding.columns[: coding.d]]

    @property
    def level_probabilities(self) -> dict[Any, dict[Any, np.ndarray]]:
        """By category and then by level, its (G,) probabilities in the components.

        A number whose much-repeated values were set apart is here too, with those and "other".
        """
        coding = self._distribution.coding
        each = coding.by_category(self._distribution.parameters.levels[0])
        found = {}
        for (j, cells), own in zip(coding.cells.items(), each, strict=False):
            levels = coding.meanings(j, cells)
            found[coding.schema.columns[j].name] = dict(zip(levels, own.T.copy(), strict=True))
        for (j, spikes), own in zip(coding.spikes.items(), each[len(coding.cells) :], strict=True):
            levels = ["other", *coding.meanings(j, np.array(spikes))]
            found[coding.schema.columns[j].name] = dict(zip(levels, own.T.copy(), strict=True))
        return found

    @property
    def types(self) -> dict[Any, str]:
        """How each column was read, in the words of `mclust`'s `types`."""
        coding = self._distribution.coding
        return {column.name: coding.type_of(j) for j, column in enumerate(coding.schema.columns)}

    @property
    def logged(self) -> list[Any]:
        """The names of the columns of the type "log"."""
        return [name for name, type_ in self.types.items() if type_ == "log"]

    @property
    def typical(self) -> dict[Any, list[Any]]:
        """By column, each component's typical value in the table's own terms.

        For a number that is the value at its mean score, which is about the median. For a category
        it is the likeliest level.
        """
        coding, rows = self._distribution.coding, self._distribution.typical()
        return {
            column.name: coding.meanings(j, rows[:, j])
            for j, column in enumerate(coding.schema.columns)
        }

    @property
    def overlapping(self) -> list[list[int]]:
        """The sets of components with no valley between them, each of which may be one group."""
        return without_valleys(self._distribution)

    @property
    def proportions(self) -> np.ndarray:
        """The (G,) mixing proportions. With `noise_proportion` they sum to 1."""
        return self._distribution.parameters.proportion[0].copy()

    @property
    def noise_proportion(self) -> float:
        """The mixing proportion of the noise, or 0 if there is no noise component."""
        return float(self._distribution.parameters.noise[0])

    @property
    def means(self) -> np.ndarray:
        """The (G, d) means of the components.

        A "numeric" column's are in its original units. Any other's are on the scale that the
        summary names, such as logarithms. `typical` has them all in the table's own terms.
        """
        return self._distribution.parameters.centre[0].copy()

    @property
    def covariances(self) -> np.ndarray:
        """The (G, d, d) covariance matrices under any model, on the same scales as `means`."""
        covariance = self._distribution.parameters.covariance[0]
        if covariance.ndim == 3:
            return covariance.copy()
        size, d = covariance.shape
        require_room(size * d * d, host(), "The covariances", "Read .variances instead.")
        return covariance[:, None, :] * np.eye(d)

    @property
    def variances(self) -> np.ndarray:
        """The (G, d) diagonals of `covariances`."""
        covariance = self._distribution.parameters.covariance[0]
        return np.array(covariance if covariance.ndim == 2 else np.linalg.diagonal(covariance))

    def _read(
        self, new_rows: TableLike, backend: BackendName | None, lazy: bool = True
    ) -> tuple[Prepared, Array]:
        coding = self._distribution.coding
        new = prepare_new(new_rows, without_infinity, backend, coding.schema, lazy=lazy)
        coding.warn_of_unseen(new.table, x := coding.rows(new.x))
        return new, x

    def _evaluated(self, new_rows: TableLike, backend: BackendName | None) -> Array:
        new, x = self._read(new_rows, backend)
        return new.as_input(self._distribution.evaluate(x, new.table.row_names, new.backend))

    @public_call
    def predict(self, new_rows: TableLike, *, backend: BackendName | None = None) -> Array:
        """Label each row with its likeliest component.

        Parameters
        ----------
        new_rows : array or data frame
            m rows of the fitted columns, in the original units. Columns match by name if both
            tables have names, and otherwise by position. Any cell may be missing.
        backend : {"numpy", "cupy", "auto"}, optional
            Where to compute. By default as `use_backend` or `set_backend` says, or else where the
            data is.

        Returns
        -------
        array of shape (m,)
            Labels from 0, and -1 for noise, in the array library of `new_rows`.

        Examples
        --------
        >>> x = [1.0, 1.2, 0.8, 1.1, 0.9, 5.0, 5.2, 4.8, 5.1, 4.9]
        >>> fit = ac.mclust(x, 2, models="E", n_init=1)
        >>> fit.predict([0.5, 4.0]).tolist()
        [0, 1]
        """
        return self._distribution.labels(self._evaluated(new_rows, backend))

    @public_call
    def predict_proba(self, new_rows: TableLike, *, backend: BackendName | None = None) -> Array:
        """Give each row's probability of belonging to each component.

        Parameters
        ----------
        new_rows : array or data frame
            m rows of the fitted columns, in the original units. Columns match by name if both
            tables have names, and otherwise by position. Any cell may be missing.
        backend : {"numpy", "cupy", "auto"}, optional
            Where to compute. By default as `use_backend` or `set_backend` says, or else where the
            data is.

        Returns
        -------
        array of shape (m, G)
            In the array library of `new_rows`. Noise adds a last column. Each row sums to 1.

        Examples
        --------
        >>> x = [1.0, 1.2, 0.8, 1.1, 0.9, 5.0, 5.2, 4.8, 5.1, 4.9]
        >>> fit = ac.mclust(x, 2, models="E", n_init=1)
        >>> fit.predict_proba([1.0, 3.0]).round(2).tolist()
        [[1.0, 0.0], [0.5, 0.5]]
        """
        return self._distribution.probabilities(self._evaluated(new_rows, backend))

    @public_call
    def log_density(self, new_rows: TableLike, *, backend: BackendName | None = None) -> Array:
        """Give the natural log of the mixture's density at each row, noise included.

        Parameters
        ----------
        new_rows : array or data frame
            m rows of the fitted columns, in the original units. Columns match by name if both
            tables have names, and otherwise by position. Any cell may be missing.
        backend : {"numpy", "cupy", "auto"}, optional
            Where to compute. By default as `use_backend` or `set_backend` says, or else where the
            data is.

        Returns
        -------
        array of shape (m,)
            In the array library of `new_rows`. Low values mark unusual rows.

        Examples
        --------
        >>> x = [1.0, 1.2, 0.8, 1.1, 0.9, 5.0, 5.2, 4.8, 5.1, 4.9]
        >>> fit = ac.mclust(x, 2, models="E", n_init=1)
        >>> fit.log_density([1.0, 3.0]).round(1).tolist()
        [0.3, -99.0]
        """
        (new, x), fitted = self._read(new_rows, backend), self._distribution
        found = fitted.evaluate(x, new.table.row_names, new.backend)[:, -1]
        return new.as_input(found + fitted.coding.log_factors(pinned(new.x)))

    @public_call
    def impute(self, table: TableLike, *, backend: BackendName | None = None) -> Any:
        """Fill in the missing cells, from the observed cells of the same row.

        A number becomes its expected value, or if it is not "numeric" its typical one. A category
        becomes its likeliest level. Filled cells vary less than real ones would, so statistics of
        the result understate the spread.

        Parameters
        ----------
        table : array or data frame
            Rows of the fitted columns, matched as by `predict`.
        backend : {"numpy", "cupy", "auto"}, optional
            Where to compute. By default as `use_backend` or `set_backend` says, or else where the
            data is.

        Returns
        -------
        array or data frame
            A frame for a frame, with its index and other columns; dicts for dicts; otherwise an
            array. Each column keeps its dtype where the values allow: expected values are not
            rounded, so integers become floats unless they are whole.

        Raises
        ------
        ValueError
            If the fit is all noise.

        Examples
        --------
        >>> x = [[1, 10], [2, 13], [3, 14], [4, 15], [5, 19], [6, 19]] * 2 + [[3.5, None]]
        >>> ac.mclust(x, 1, models="VVV").impute(x)[-1].round(1).tolist()
        [3.5, 15.0]
        """
        if not self.n_components:
            raise ValueError("This fit is all noise, so it has no component to fill cells from.")
        return imputed(self._distribution, table, *self._read(table, backend, lazy=False))

    @overload
    def sample(
        self, n: int, seed: int | None = 0, *, return_labels: Literal[False] = False
    ) -> Any: ...
    @overload
    def sample(
        self, n: int, seed: int | None = 0, *, return_labels: Literal[True]
    ) -> tuple[Any, np.ndarray]: ...
    @overload
    def sample(self, n: int, seed: int | None = 0, *, return_labels: bool) -> Any: ...
    def sample(self, n: int, seed: int | None = 0, *, return_labels: bool = False) -> Any:
        """Draw random rows from the components, never from the noise.

        Parameters
        ----------
        n : int
            The number of rows.
        seed : int or None, default 0
            Seeds the draws. None gives new ones on each call.
        return_labels : bool, default False
            Also return the component that each row came from.

        Returns
        -------
        rows : ndarray or data frame
            n rows of all the fitted columns, in their order. A NumPy array, whatever the backend;
            but a frame if the table was one with text, categories or dates.
        labels : ndarray of shape (n,)
            Only with `return_labels`.

        Raises
        ------
        ValueError
            If the fit is all noise.

        Examples
        --------
        >>> x = [1.0, 1.2, 0.8, 1.1, 0.9, 5.0, 5.2, 4.8, 5.1, 4.9]
        >>> fit = ac.mclust(x, 2, models="E", n_init=1)
        >>> rows, labels = fit.sample(100, return_labels=True)
        >>> rows.shape, round(float(rows[labels == 1].mean()))
        ((100, 1), 5)
        """
        n, size, coding = whole_number("n", n, 0), self.n_components, self._distribution.coding
        if not size:
            raise ValueError("This fit is all noise, so it has no component to draw from.")
        values, labels = self._distribution.draw(n, np.random.default_rng(seed))
        rows = coding.table(values, self._library)
        return (rows, labels) if flag("return_labels", return_labels) else rows

    def to_frame(self, library: Library = "pandas") -> Frame:
        """Give each row's component and probabilities as a data frame.

        Parameters
        ----------
        library : {"pandas", "polars", "pyarrow"}, default "pandas"
            The kind of frame to make.

        Returns
        -------
        data frame
            "cluster", "uncertainty", and "probability 0" and so on, with "probability noise" last.
            The rows' names or numbers are the index in pandas, and otherwise the column "row".

        Examples
        --------
        >>> x = [1.0, 1.2, 0.8, 1.1, 0.9, 5.0, 5.2, 4.8, 5.1, 4.9]
        >>> list(ac.mclust(x, 2, models="E", n_init=1).to_frame().columns)
        ['cluster', 'uncertainty', 'probability 0', 'probability 1']
        """
        columns = [("cluster", to_host(self.labels)), ("uncertainty", to_host(self.uncertainty))]
        each = zip(self._groups, to_host(self.probabilities).T, strict=True)
        columns += [(f"probability {group}", values) for group, values in each]
        return rows_frame(self.names, columns, library)

    @property
    def _groups(self) -> list[str]:
        groups = [str(g) for g in range(self.n_components)]
        return groups if self._distribution.noise_widths is None else [*groups, "noise"]

    def plot(
        self,
        what: Literal["bic", "icl", "classification", "uncertainty", "density"] = "bic",
        *,
        columns: Sequence[Hashable] | None = None,
        ax: "Axes | None" = None,
    ) -> Any:
        """Draw the scores of the search, or the fit over up to 5,000 of its rows.

        Parameters
        ----------
        what : {"bic", "icl", "classification", "uncertainty", "density"}, default "bic"
            The first two draw each model's score by size. The others draw the rows: coloured by
            label, sized by uncertainty, or under contours of the density.
        columns : sequence, optional
            The names of the columns to show with the rows. By default the first six, or with `ax`
            the first two.
        ax : matplotlib.axes.Axes, optional
            Where to draw, for at most two columns. By default a new figure.

        Returns
        -------
        matplotlib.axes.Axes or ndarray of them
            With more than two columns, an array with an axes for each pair.

        Examples
        --------
        >>> x = [1.0, 1.2, 0.8, 1.1, 0.9, 5.0, 5.2, 4.8, 5.1, 4.9]
        >>> fit = ac.mclust(x, 2, models="E", n_init=1)
        >>> fit.plot("density").get_title()
        'E, 2 components: density'
        """
        from arrayclust.plots.mixture import plot_mixture

        return plot_mixture(self, what, columns, ax)

    def summary(self, *, parameters: bool = False) -> Text:
        """Describe the model, its scores, its closest rivals and its groups.

        Parameters
        ----------
        parameters : bool, default False
            Also list the means, the covariances and the probabilities of the levels.

        Returns
        -------
        str
            Text that displays without quotes.

        Examples
        --------
        >>> x = [1.0, 1.2, 0.8, 1.1, 0.9, 5.0, 5.2, 4.8, 5.1, 4.9]
        >>> fit = ac.mclust(x, 2, models="E", n_init=1)
        >>> fit.summary()
        Gaussian mixture E (one column, equal variance) with 2 components
          10 rows, 1 column, 4 parameters; ... EM steps on numpy
          log-likelihood -1.561, BIC -12.332, ICL -12.332
        <BLANKLINE>
           rows  proportion
        0     5       0.500
        1     5       0.500
        """
        return Text(as_text(self._view(parameters)))

    def _view(self, parameters: bool = False) -> View:
        size, table = (
            self.n_components,
            self.bic_table if self.criterion == "bic" else self.icl_table,
        )
        counts, width = self._counts, len(self._missing)
        noise = "" if self._distribution.noise_widths is None else " and noise"
        kind = "Latent class model" if self.model == CLASSES else "Gaussian mixture"
        lines: list[str | Grid] = [
            f"{kind} {self.model} ({DESCRIPTIONS[self.model]}) with "
            f"{counted(size, 'component')}{noise}" + scaled_note(self.standardized),
            f"  {counts.sum():,} rows, {counted(width, 'column')}, {self.n_parameters} "
            f"parameters; {self.n_iter} EM steps on {self.backend}",
            *how_read(self._distribution.coding, self._missing, counts.sum()),
            f"  log-likelihood {self.loglik:.3f}, BIC {self.bic:.3f}, ICL {self.icl:.3f}",
        ]
        if rivals := [cell for cell in table.top(4)[1:] if cell[:2] not in table.overfitted]:
            behind = (f"{m},{g} ({value - table.top(1)[0][2]:.2f})" for m, g, value in rivals)
            lines.append(f"  next by {table.criterion}: {', '.join(behind)}")
        lines += [f"  {line}" for line in census(table)]
        shares = [*self.proportions, self.noise_proportion]
        rows = [[f"{c:,}", f"{p:.3f}"] for c, p in zip(np.roll(counts, -1), shares, strict=True)]
        lines += ["", Grid(["rows", "proportion"], self._groups, rows[: len(self._groups)], False)]
        if self._distribution.coding.scales and size:
            lines += typical_lines(self.typical, size)
        lines += valley_lines(self.overlapping)
        if parameters:
            lines += parameter_lines(
                self.columns, self.means, self.covariances, self.level_probabilities
            )
        return [*lines, *(f"Note: {note}" for note in self.notes)]

    def _record(self) -> Record:
        distribution, table = self._distribution, self.bic_table
        how = attributes(self, "n_iter notes sample_weight standardized backend") | attributes(
            table, "reasons overfitted unpolished"
        )
        how |= {
            "mean_residues": distribution.parameters.residue[0],
            "noise_widths": distribution.noise_widths,
            "missing_cells": self._missing,
            "library": self._library,
            "prior": self._prior,
            "noise_volume": self._noise_volume,
            "scaling": self._scaling and self._scaling.record(),
        }
        return {
            **attributes(self, "model loglik n_parameters criterion converged names"),
            **attributes(
                self, "labels probabilities uncertainty proportions noise_proportion means"
            ),
            **distribution.coding.record(),
            "level_probabilities": distribution.parameters.levels[0],
            "log_noise_density": distribution.log_noise_density,
            # Only the variances, under a diagonal model.
            "covariances": distribution.parameters.covariance[0],
            "models_tried": table.models,
            "sizes_tried": table.n_components,
            "bic": table.values,
            "icl": self.icl_table.values,
            "how": how | {"label_counts": self._counts, "plotted_rows": self._shown._asdict()},
        }

    @classmethod
    def _from_record(cls, record: Record) -> Self:
        take, how = record.pop, record.pop("how")
        tried = take("models_tried"), take("sizes_tried")
        marks = how["reasons"], how["overfitted"], how["unpolished"]
        tables: Record = {
            f"{c}_table": ScoreTable(c.upper(), *tried, take(c), *marks) for c in ("bic", "icl")
        }
        parts = [*map(take, ("proportions", "noise_proportion", "means")), how["mean_residues"]]
        parts += take("covariances"), take("level_probabilities")
        parameters = Parameters(*(np.asarray(part)[None] for part in parts))
        coding = Coding.taken_from(record)
        del record["log_noise_density"]
        distribution = Distribution(parameters, how["noise_widths"], coding)
        return cls(
            **record,
            **tables,
            **{name: how[name] for name in ("n_iter", "notes", "standardized", "backend")},
            sample_weight=how["sample_weight"],
            _prior=how["prior"],
            _noise_volume=how["noise_volume"],
            _scaling=how["scaling"] and Scaling.from_record(how["scaling"]),
            _distribution=distribution,
            _shown=Shown(**how["plotted_rows"]),
            _counts=how["label_counts"],
            _missing=how["missing_cells"],
            _library=how["library"],
        )

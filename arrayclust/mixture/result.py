"""The result of `mclust`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from arrayclust.backend.arrays import Array
from arrayclust.backend.memory import require_room
from arrayclust.backend.selection import host
from arrayclust.common.arguments import flag, whole_number
from arrayclust.mixture.distribution import Distribution
from arrayclust.mixture.models import DESCRIPTIONS
from arrayclust.mixture.parameters import Parameters
from arrayclust.mixture.scores import ScoreTable, census
from arrayclust.results.base import Result
from arrayclust.results.records import Record, members
from arrayclust.results.text import Text, aligned
from arrayclust.table.numeric import measurements_for
from arrayclust.table.prepare import prepare_new
from arrayclust.table.table import Schema

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Shown(NamedTuple):
    """Some of the fitted rows, on the host, for the plots."""

    x: np.ndarray
    labels: np.ndarray
    uncertainty: np.ndarray


@dataclass(repr=False, eq=False, kw_only=True)
class Mixture(Result):
    """A fitted Gaussian mixture of G components in d columns, and the search that chose it.

    `labels`, `probabilities` and `uncertainty` have an entry for each row, in the input's array
    library. With a noise component, its label is -1 and its probability is a last, extra column.
    `bic` and `icl` are larger for better fits. `notes` lists whatever was warned about.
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
    names: np.ndarray | None
    notes: list[str]
    backend: str
    _distribution: Distribution
    _shown: Shown
    # The rows of each label, with noise first.
    _counts: np.ndarray

    @property
    def n_components(self) -> int:
        return self._distribution.size

    @property
    def bic(self) -> float:
        return self.bic_table[self.model, self.n_components]

    @property
    def icl(self) -> float:
        return self.icl_table[self.model, self.n_components]

    @property
    def columns(self) -> list[Any]:
        return [column.name for column in self._distribution.schema.columns]

    @property
    def proportions(self) -> np.ndarray:
        """(G,). With `noise_proportion` they sum to 1."""
        return self._distribution.parameters.proportion[0].copy()

    @property
    def noise_proportion(self) -> float:
        return float(self._distribution.parameters.noise[0])

    @property
    def means(self) -> np.ndarray:
        """(G, d)."""
        return self._distribution.parameters.centre[0].copy()

    @property
    def covariances(self) -> np.ndarray:
        """(G, d, d), under every model."""
        covariance = self._distribution.parameters.covariance[0]
        if covariance.ndim == 3:
            return covariance.copy()
        size, d = covariance.shape
        require_room(size * d * d, host(), "The covariances", "Read .variances instead.")
        return covariance[:, None, :] * np.eye(d)

    @property
    def variances(self) -> np.ndarray:
        """(G, d): the diagonals of `covariances`."""
        covariance = self._distribution.parameters.covariance[0]
        return np.array(covariance if covariance.ndim == 2 else np.linalg.diagonal(covariance))

    def _evaluated(self, new_rows: Any, backend: str | None) -> Array:
        new = prepare_new(
            new_rows, measurements_for("a mixture"), backend, self._distribution.schema
        )
        return new.as_input(self._distribution.evaluate(new.x, new.table.row_names, new.backend))

    def predict(self, new_rows: Any, *, backend: str | None = None) -> Array:
        """The likeliest component of each row; -1 for noise."""
        return self._distribution.labels(self._evaluated(new_rows, backend))

    def predict_proba(self, new_rows: Any, *, backend: str | None = None) -> Array:
        """(m, G) probabilities, with a last column more for noise."""
        return self._distribution.probabilities(self._evaluated(new_rows, backend))

    def log_density(self, new_rows: Any, *, backend: str | None = None) -> Array:
        """The log of the mixture's density at each row."""
        return self._evaluated(new_rows, backend)[:, -1] + 0.0

    def sample(self, n: int, seed: int | None = 0, *, return_labels: bool = False) -> Any:
        """(n, d) rows drawn from the Gaussian components, never the noise, as a NumPy array."""
        n, (size, d) = whole_number("n", n, 0), self.means.shape
        if not size:
            raise ValueError("This fit is all noise, so it has no component to draw from.")
        require_room(2 * n * d, host(), f"A sample of {n:,} rows", "Draw fewer at a time.")
        rng = np.random.default_rng(seed)
        labels = rng.choice(size, n, p=self.proportions / self.proportions.sum())
        rows = rng.standard_normal((n, d))
        for label, covariance in enumerate(self._distribution.parameters.covariance[0]):
            own = rows[labels == label]
            own = (
                own * covariance**0.5
                if covariance.ndim == 1
                else own @ np.linalg.cholesky(covariance).T
            )
            rows[labels == label] = own + self.means[label]
        return (rows, labels) if flag("return_labels", return_labels) else rows

    def plot(
        self, what: str = "bic", *, columns: Sequence[Any] | None = None, ax: "Axes | None" = None
    ) -> Any:
        """Draw "bic", "icl", "classification", "uncertainty" or "density"; return the axes.

        With more than two `columns` (by default the first six) it is an array of axes, one for each
        pair. Given `ax`, the default is the first two.
        """
        from arrayclust.plots.mixture import plot_mixture

        return plot_mixture(self, what, columns, ax)

    def summary(self, *, parameters: bool = False) -> Text:
        """The model, its scores, its rivals and its groups; and if asked, means and covariances."""
        size, table = (
            self.n_components,
            self.bic_table if self.criterion == "bic" else self.icl_table,
        )
        counts = self._counts
        has_noise = self._distribution.log_noise_density is not None
        lines = [
            f"Gaussian mixture {self.model} ({DESCRIPTIONS[self.model]}) with {size} "
            f"component{'s' * (size != 1)}{' and noise' * has_noise}",
            f"  {counts.sum():,} rows, {len(self.columns)} columns, {self.n_parameters} "
            f"parameters; {self.n_iter} EM steps on {self.backend}",
            f"  log-likelihood {self.loglik:.3f}, BIC {self.bic:.3f}, ICL {self.icl:.3f}",
        ]
        if rivals := [cell for cell in table.top(4)[1:] if cell[:2] not in table.overfitted]:
            behind = (f"{m},{g} ({value - table.top(1)[0][2]:.2f})" for m, g, value in rivals)
            lines.append(f"  next by {table.criterion}: {', '.join(behind)}")
        lines += [f"  {line}" for line in census(table)]
        groups = [*map(str, range(size)), *["noise"] * has_noise]
        shares = [*self.proportions, self.noise_proportion]
        rows = [[f"{c:,}", f"{p:.3f}"] for c, p in zip(np.roll(counts, -1), shares, strict=True)]
        lines += ["", aligned(["rows", "proportion"], groups, rows[: len(groups)])]
        if parameters:
            lines += ["", "means", aligned(self.columns, range(size), self.means)]
            for label, covariance in enumerate(self.covariances):
                lines += [
                    "",
                    f"covariance {label}",
                    aligned(self.columns, self.columns, covariance),
                ]
        return Text("\n".join(lines + [f"Note: {note}" for note in self.notes]))

    def _record(self) -> Record:
        distribution, table = self._distribution, self.bic_table
        how = members(self, "n_iter notes backend") | members(
            table, "reasons overfitted unpolished"
        )
        how["mean_residues"] = distribution.parameters.residue[0]
        return {
            **members(self, "model loglik n_parameters criterion converged names"),
            **members(self, "labels probabilities uncertainty proportions noise_proportion means"),
            "columns": distribution.schema.record(),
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
        parts = take("proportions"), take("noise_proportion"), take("means"), how["mean_residues"]
        parameters = Parameters(*(np.asarray(part)[None] for part in (*parts, take("covariances"))))
        schema = Schema.from_record(take("columns"))
        distribution = Distribution(parameters, take("log_noise_density"), schema)
        return cls(
            **record,
            **tables,
            **{name: how[name] for name in ("n_iter", "notes", "backend")},
            _distribution=distribution,
            _shown=Shown(**how["plotted_rows"]),
            _counts=how["label_counts"],
        )

    def __repr__(self) -> str:
        return self.summary()

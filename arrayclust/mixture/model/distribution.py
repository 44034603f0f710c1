"""One fitted mixture, evaluated at any rows."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from arrayclust.backend.arrays import Array, filled, first_true, spans
from arrayclust.backend.chunks import by_chunk, chunk_starts
from arrayclust.backend.memory import require_room, tile_cells
from arrayclust.backend.selection import Backend, backend_of, host
from arrayclust.kernels.dispatch import primitives
from arrayclust.kernels.interface import Primitives
from arrayclust.kernels.operands import Extras
from arrayclust.kernels.work import mixture_work
from arrayclust.mixture.em.e_step import evaluate
from arrayclust.mixture.inputs.coding import Coding
from arrayclust.mixture.model.parameters import Parameters, densities_of
from arrayclust.results.checksums import pinned
from arrayclust.table.row_names import row_label


@dataclass(frozen=True)
class Distribution:
    """One mixture on the host, with the columns that it is over.

    `noise_widths` are as in `Extras`, or None without noise.
    """

    parameters: Parameters
    noise_widths: np.ndarray | None
    coding: Coding

    @property
    def log_noise_density(self) -> float | None:
        return None if self.noise_widths is None else -float(self.noise_widths.sum())

    @property
    def size(self) -> int:
        return self.parameters.proportion.shape[1]

    def evaluate(self, x: Array, names: np.ndarray | None, backend: Backend) -> Array:
        """(n, G + 2) on `backend`: the probabilities, that of noise, and the log density."""
        kernels = primitives(backend, mixture_work(x.shape[0], self.size, x.shape[1]) // 2)
        work = partial(self._evaluate, kernels, names)
        return by_chunk(work, backend.asarray(pinned(x)), chunk_starts(x), width=self.size + 2)

    def _evaluate(
        self, kernels: Primitives, names: np.ndarray | None, x: Array, start: int
    ) -> Array:
        backend, shape = backend_of(x), (x.shape[0], self.size + 2)
        require_room(
            shape[0] * shape[1], backend, "The probabilities", "Pass fewer rows at a time."
        )
        xp = backend.xp
        widths = np.zeros(x.shape[1]) if self.noise_widths is None else self.noise_widths
        if not self.size:
            out = filled(shape, 1.0, x)
            out[:, 1] = xp.astype(~xp.isnan(x), xp.float64) @ backend.asarray(-widths)
            return out
        is_mixed = self.coding.cells or xp.isnan(xp.min(x))
        extras = (
            Extras(np.log(self.parameters.levels), widths, np.zeros(self.coding.d))
            if is_mixed
            else None
        )
        parameters, covariance = self.parameters, self.parameters.covariance
        if covariance.ndim == 4 and (covariance == covariance[:, :1]).all():
            parameters = parameters._replace(covariance=covariance[:, :1])
        densities, _ = densities_of(parameters, self.log_noise_density or 0.0)
        out = evaluate(kernels, densities, extras, x)
        if at := first_true(xp.isnan(out[:, -1])):
            raise ValueError(
                f"{row_label(start + at[0], names)} is too far from every component for float64. "
                "Check its units."
            )
        return out

    def draw(self, n: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Rows from the components, in the table's own order and values; and their labels."""
        way_out = "Draw fewer at a time."
        require_room(3 * n * len(self.coding.columns), host(), f"A sample of {n:,} rows", way_out)
        proportion, _, centre, _, covariances, levels = (part[0] for part in self.parameters)
        labels = rng.choice(self.size, n, p=proportion / proportion.sum())
        coding, normal = self.coding, rng.standard_normal((n, self.coding.d))
        rows = np.empty((n, len(coding.columns)))
        for label, covariance in enumerate(covariances):
            own = normal[at := np.flatnonzero(labels == label)]
            own = (
                own * covariance**0.5
                if covariance.ndim == 1
                else own @ np.linalg.cholesky(covariance).T
            )
            rows[at[:, None], np.array(coding.numeric, dtype=np.int64)] = own + centre[label]
            for (j, cells), p in zip(
                coding.cells.items(), coding.by_category(levels[label]), strict=True
            ):
                rows[at, j] = rng.choice(cells, len(at), p=p)
        return rows, labels

    def probabilities(self, evaluated: Array) -> Array:
        return evaluated[:, : self.size + (self.log_noise_density is not None)]

    def labels(self, evaluated: Array) -> Array:
        return by_chunk(self._labels, evaluated, dtype=np.int64)

    def _labels(self, evaluated: Array) -> Array:
        xp = backend_of(evaluated).xp
        # By tiles, because NumPy copies a strided array to take its argmax.
        parts = spans(evaluated.shape[0], tile_cells(evaluated))
        labels = xp.concat([xp.argmax(evaluated[rows, :-1], axis=1) for rows in parts])
        return xp.where(labels == self.size, -1, labels)

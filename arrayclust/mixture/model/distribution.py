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
from arrayclust.mixture.columns.coding import Coding
from arrayclust.mixture.em.e_step import evaluate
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
        is_mixed = self.coding.level_count or xp.isnan(xp.min(x))
        extras = (
            Extras(np.log(self.parameters.levels), widths, self.coding.blur) if is_mixed else None
        )
        parameters, covariance = self.parameters, self.parameters.covariance
        if covariance.ndim == 4 and (covariance == covariance[:, :1]).all():
            parameters = parameters._replace(covariance=covariance[:, :1])
        densities, _ = densities_of(parameters, self.log_noise_density or 0.0, self.coding.blur)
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
        coding, scores = self.coding, rng.standard_normal((n, self.coding.d))
        drawn = np.zeros((len(coding.sizes), n), dtype=np.int64)
        for label, covariance in enumerate(covariances):
            at = np.flatnonzero(labels == label)
            root = self._root(covariance)
            scores[at] = centre[label] + (
                scores[at] * root if root.ndim == 1 else scores[at] @ root.T
            )
            for own, p in zip(drawn, coding.by_category(levels[label]), strict=True):
                own[at] = rng.choice(len(p), len(at), p=p)
        return coding.values(scores, list(drawn)), labels

    def _root(self, covariance: np.ndarray) -> np.ndarray:
        """A square root of a covariance, without the blur that real rows do not have."""
        scales = self.coding.scales
        excess = np.array(
            [scales[j].excess_blur if j in scales else 0 for j in self.coding.numeric]
        )
        if covariance.ndim == 1:
            return np.sqrt(np.maximum(covariance - excess, 0))
        if not excess.any():
            return np.linalg.cholesky(covariance)
        spread = np.sqrt(np.diag(covariance))
        values, axes = np.linalg.eigh((covariance - np.diag(excess)) / spread / spread[:, None])
        return spread[:, None] * axes * np.sqrt(np.maximum(values, 0))

    def typical(self) -> np.ndarray:
        """A row for each component, in the table's own order and values."""
        levels = self.coding.by_category(self.parameters.levels[0])
        return self.coding.values(self.parameters.centre[0], [p.argmax(axis=1) for p in levels])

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

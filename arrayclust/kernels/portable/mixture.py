"""One pass of mixture densities and moments."""

from array_api_compat import array_namespace

from arrayclust.backend.arrays import Array, filled, spans
from arrayclust.backend.memory import tile_cells
from arrayclust.kernels.operands import Densities, Moments

# Probabilities below exp(this) count as 0: their products would be subnormal, which is slow.
NEGLIGIBLE = -500.0


def mixture_pass(
    x: Array, weight: Array | None, densities: Densities, out: Array = None
) -> Moments:
    """The E-step over the rows of x, with the sums that the next M-step needs.

    With `out`, of shape (n, G + 2), there is one mixture. Each row's probabilities, its noise
    probability and its log density are written there, and `first` and `second` mean nothing.
    """
    xp, (fits, components, d) = array_namespace(x), densities.centre.shape
    shapes = (fits, components), densities.centre.shape, densities.whiten.shape, fits, fits, fits
    sums = Moments(*(filled(shape, 0.0, x) for shape in shapes))
    height = min(x.shape[0], max(tile_cells(x) // (components * d), 256))
    for rows in spans(x.shape[0], height):
        columns = xp.reshape(xp.reshape(x[rows, :].T, (-1,)), (d, -1))
        w = filled(1, 1.0, x) if weight is None else weight[rows]
        for some in spans(fits, tile_cells(x) // (components * d * height)):
            centre, whiten, bias, constant, noise = (part[some, ...] for part in densities)
            gap = columns - centre[..., None]
            white = whiten @ gap if whiten.ndim == 4 else whiten[..., None] * gap
            white -= bias[..., None]
            white *= white
            log = constant[..., None] - xp.sum(white, axis=2) / 2
            log = xp.concat(
                [log, xp.broadcast_to(noise[:, None, None], log[:, :1, :].shape)], axis=1
            )
            top = xp.max(log, axis=1)
            log -= top[:, None, :]
            z = xp.where(log < NEGLIGIBLE, 0.0, xp.exp(xp.maximum(log, NEGLIGIBLE)))
            total = xp.sum(z, axis=1)
            density = top + xp.log(total)
            sums.loglik[some] += xp.sum(density * w, axis=1)
            sums.classified[some] += xp.sum(top * w, axis=1)
            if out is not None:
                out[rows, :-1], out[rows, -1] = (z[0, ...] / total).T, density[0, :]
            z *= (w / total)[:, None, :]
            counts = xp.sum(z, axis=2)
            sums.count[some, :] += counts[:, :-1]
            sums.noise[some] += counts[:, -1]
            if out is None:
                weighted = gap * z[:, :-1, None, :]
                sums.first[some, ...] += xp.sum(weighted, axis=3)
                full = whiten.ndim == 4
                sums.second[some, ...] += (
                    weighted @ gap.mT if full else xp.sum(weighted * gap, axis=3)
                )
    return sums

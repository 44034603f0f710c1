"""One pass of mixture densities and moments."""

from arrayclust.backend.arrays import Array, filled, is_on_host, row_major, spans
from arrayclust.backend.memory import tile_cells
from arrayclust.backend.namespace import array_namespace
from arrayclust.kernels.operands import Densities, Moments

# Probabilities below exp(this) count as 0: their products would be subnormal, which is slow.
LEAST_LOG_PROBABILITY = -500.0


def mixture_pass(
    x: Array,
    weight: Array | None,
    densities: Densities,
    out: Array | None = None,
    moments: bool = True,
) -> Moments:
    """The E-step over the rows of x, with the sums that the next M-step needs.

    With `out`, of shape (n, G + 2), there is one mixture. Each row's probabilities, its noise
    probability and its log density are written there. Without `moments`, `first` and `second`
    mean nothing.
    """
    (fits, components, d), sums = densities.centre.shape, no_sums(densities)
    tile_rows = min(x.shape[0], max(tile_cells(x) // (components * d), 256))
    # Several scratch arrays are alive at once. On a CPU, larger ones would be paged in each time.
    cells = tile_cells(x) // 4 if is_on_host(x) else tile_cells(x)
    for rows in spans(x.shape[0], tile_rows):
        columns = row_major(x[rows, :].T)
        w = filled(1, 1.0, x) if weight is None else weight[rows]
        written = None if out is None else out[rows, :]
        for some in spans(fits, cells // (components * d * tile_rows)):
            own = Densities(*(part[some, ...] for part in densities))
            diff = columns - own.centre[..., None]
            log = log_densities(own, diff)
            add_sums(
                sums, some, log, own.noise[:, None], w, diff=diff if moments else None, out=written
            )
    return sums


def no_sums(densities: Densities) -> Moments:
    centre, fits = densities.centre, densities.centre.shape[0]
    shapes = centre.shape[:2], centre.shape, densities.whiten.shape, fits, fits, fits
    return Moments(*(filled(shape, 0.0, centre) for shape in shapes))


def log_densities(densities: Densities, diff: Array) -> Array:
    """(F, G, r), from (F, G, d, r) rows less centres."""
    whiten = densities.whiten
    white = whiten @ diff if whiten.ndim == 4 else whiten[..., None] * diff
    white -= densities.bias[..., None]
    white *= white
    return densities.constant[..., None] - array_namespace(diff).sum(white, axis=2) / 2


def add_sums(
    sums: Moments,
    some: slice,
    log: Array,
    noise: Array,
    w: Array,
    *,
    diff: Array | None,
    out: Array | None,
) -> Array:
    """Add a tile to the sums of `some` mixtures, and give its probabilities times the weights `w`.

    `log` and `noise` are log densities. Moments are added only if there is a `diff`.
    """
    xp = array_namespace(log)
    log = xp.concat([log, xp.broadcast_to(noise[:, None, :], log[:, :1, :].shape)], axis=1)
    top, z, total = _exponentiated(log)
    density = top + xp.log(total)
    sums.loglik[some] += xp.sum(density * w, axis=1)
    sums.classified[some] += xp.sum(top * w, axis=1)
    if out is not None:
        out[:, :-1], out[:, -1] = (z[0, ...] / total).T, density[0, :]
    z *= (w / total)[:, None, :]
    counts = xp.sum(z, axis=2)
    sums.count[some, :] += counts[:, :-1]
    sums.noise[some] += counts[:, -1]
    if diff is not None:
        weighted = diff * z[:, :-1, None, :]
        sums.first[some, ...] += xp.sum(weighted, axis=3)
        full = sums.second.ndim == 4
        sums.second[some, ...] += weighted @ diff.mT if full else xp.sum(weighted * diff, axis=3)
    return z[:, :-1, :]


def _exponentiated(log: Array) -> tuple[Array, Array, Array]:
    """Along axis 1: the largest, exp of each less that, and their sum. Overwrites `log`."""
    xp = array_namespace(log)
    top = xp.max(log, axis=1)
    log -= top[:, None, :]
    z = xp.where(log < LEAST_LOG_PROBABILITY, 0.0, xp.exp(xp.maximum(log, LEAST_LOG_PROBABILITY)))
    return top, z, xp.sum(z, axis=1)


def linear_pass(
    x: Array, weight: Array | None, origin: Array, slopes: Array, intercepts: Array
) -> tuple[Array, Array, Array, Array]:
    """The E-step of mixtures whose log densities are `intercepts` + `slopes` @ (x - `origin`).

    `slopes` is (F, G, d). Gives `count`, `first` about the origin, `loglik` and `classified`, as in
    `Moments`. The work is two matrix products, so no kernel stands in for it.
    """
    xp, (fits, components, d) = array_namespace(x), slopes.shape
    count, first = xp.zeros_like(intercepts), xp.zeros_like(slopes)
    loglik, classified = filled(fits, 0.0, x), filled(fits, 0.0, x)
    tile_rows = min(x.shape[0], max(tile_cells(x) // max(components, d), 256))
    for rows in spans(x.shape[0], tile_rows):
        centred, w = x[rows, :] - origin, filled(1, 1.0, x) if weight is None else weight[rows]
        for some in spans(fits, tile_cells(x) // (components * tile_rows)):
            log = xp.reshape(slopes[some, ...], (-1, d)) @ centred.T
            log = xp.reshape(log, (-1, components, centred.shape[0]))
            log += intercepts[some, :, None]
            top, z, total = _exponentiated(log)
            loglik[some] += xp.sum((top + xp.log(total)) * w, axis=1)
            classified[some] += xp.sum(top * w, axis=1)
            z *= (w / total)[:, None, :]
            count[some, :] += xp.sum(z, axis=2)
            sums = xp.reshape(z, (-1, centred.shape[0])) @ centred
            first[some, ...] += xp.reshape(sums, (-1, components, d))
    return count, first, loglik, classified

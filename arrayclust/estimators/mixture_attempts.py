"""Which fits `GaussianMixture` asks of `mclust`'s driver, and in what order.

`mclust` refuses a table on which the likelihood is unbounded, where scikit-learn's users expect an
answer. So a fit that degenerates is made again with a floor under its variances.
"""

from contextlib import suppress
from dataclasses import replace

from arrayclust.common.notes import Note, Noted, Topic
from arrayclust.mixture.driver import fit_mixture
from arrayclust.mixture.inputs.options import MixtureOptions
from arrayclust.mixture.inputs.request import DegenerateError
from arrayclust.mixture.model.from_attributes import Gaussians
from arrayclust.mixture.model.names import FULL
from arrayclust.mixture.regularisers.ridge import RidgeRule
from arrayclust.mixture.result import Mixture
from arrayclust.mixture.search.restarts import GivenStarts
from arrayclust.table.table import Table


def first_sound_fit(
    table: Table, options: MixtureOptions, starts: GivenStarts, reg_covar: float | None
) -> Noted[Mixture]:
    try:
        return _as_asked(table, options, starts, RidgeRule(reg_covar) if reg_covar else None)
    except DegenerateError as error:
        if reg_covar == 0:
            raise ValueError(f"{error} Or raise reg_covar, or leave it out.") from None
    try:
        fit = _from_starts(table, options, starts, RidgeRule(reg_covar or 0.0, "robust")).fit
    except DegenerateError:
        # A component of far rows is too wide for so small a ridge.
        fit = _from_starts(table, options, starts, RidgeRule(reg_covar or 0.0, "standard")).fit
    cause = (
        "The fit was degenerate, as with constant or dependent columns, repeated values or too "
        "few rows, so it was made again under a weak prior. Set reg_covar for a ridge instead."
        if reg_covar is None
        else f"reg_covar={reg_covar:g} is too small in these units, so a prior was added."
    )
    return _with_notes(fit, [Note(Topic.DEGENERACY, " ".join([cause, *fit.notes]))])


def _as_asked(
    table: Table, options: MixtureOptions, starts: GivenStarts, ridge: RidgeRule | None
) -> Noted[Mixture]:
    is_open = all(part is None for part in starts.given)
    if starts.name != "mclust" or not is_open or not options.max_iter:
        return _from_starts(table, options, starts, ridge)
    if ridge is None:
        return _searched(table, options, starts.count)
    with suppress(DegenerateError):
        # The search finds the groups, and EM under the ridge goes on from its winner.
        found = _searched(table, options, starts.count).fit
        covariances = found.covariances if found.model in FULL else found.variances
        given = Gaussians(found.proportions, found.means, covariances)
        one_cell = replace(options, n_components=found.n_components, models=found.model)
        return _from_starts(table, one_cell, replace(starts, given=given), ridge)
    return _from_starts(table, options, starts, ridge)


def _searched(table: Table, options: MixtureOptions, count: int | None) -> Noted[Mixture]:
    """More starts must not give a worse fit than the default, so they are added to it."""
    found = [fit_mixture(table, replace(options, n_init=1 if count == 1 else "auto"))]
    if count is not None and count > 1:
        with suppress(DegenerateError):
            found.append(fit_mixture(table, replace(options, n_init=count)))
    return max(found, key=lambda noted: _rank(noted.fit))


def _rank(fit: Mixture) -> tuple[bool, float]:
    return (fit.model, fit.n_components) not in fit.bic_table.overfitted, fit.bic


def _from_starts(
    table: Table, options: MixtureOptions, starts: GivenStarts, ridge: RidgeRule | None
) -> Noted[Mixture]:
    # Whoever sets a start or a ridge has chosen such fits, so only a lack of convergence is news.
    unscreened = replace(options, screens_columns=False)
    fit, notes = fit_mixture(table, unscreened, own_starts=starts, ridge=ridge)
    news = [note for note in notes if note.topic is Topic.CONVERGENCE and options.max_iter]
    return _with_notes(fit, news)


def _with_notes(fit: Mixture, notes: list[Note]) -> Noted[Mixture]:
    return Noted(replace(fit, notes=[note.text for note in notes]), notes)

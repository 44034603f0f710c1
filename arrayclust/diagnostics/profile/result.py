"""The result of `profile`."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from numbers import Real
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from arrayclust.common.arguments import flag, whole_number
from arrayclust.common.types import Frame
from arrayclust.results.base import Result
from arrayclust.results.figures import number_text, share_text
from arrayclust.results.records import Record
from arrayclust.results.views import (
    BRIEF_COLUMNS,
    BRIEF_ROWS,
    LONGEST_CELL,
    Grid,
    View,
    counted,
    listed,
    one_line,
)
from arrayclust.table.output import Library, new_frame
from arrayclust.table.weights import are_copies

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# A difference of fewer standard deviations does not set a group apart.
LEAST_DIFFERENCE = 0.2
# A difference counts by the share of the group's values that are known. But so many values are a
# fair sample of any group, and count for half at least.
ENOUGH_VALUES = 100
# The most levels of one category that are printed, and the longest name in a sentence.
SHOWN_LEVELS, LONGEST_NAME = 8, 30
# Stands for a level, in the share of a column's values that are missing.
MISSING = "(missing)"
# That share is shown if it is at least this in some group. Scattered gaps would crowd out the rest.
SHOWN_MISSING = 0.1
# Of more levels than this, one must hold this share of a group, or of all rows, to set it apart.
MOST_PLAIN_LEVELS, COMMON_SHARE = 30, 0.1
# More groups than this are printed without a table.
MOST_TABLED_GROUPS = 40
# Of a typical row's text, and of a level that ends a scale.
LONGEST_EXAMPLE, LONGEST_END = 100, 18


def level_scores(levels: Sequence[Any]) -> list[float]:
    """What the levels of an ordered category count as: themselves if they are rising numbers."""
    if all(isinstance(level, Real) for level in levels) and list(levels) == sorted(levels):
        return list(map(float, levels))
    return list(map(float, range(1, len(levels) + 1)))


class Trait(NamedTuple):
    """A column's mean, or the share of one `level`; and each group's `difference` in it."""

    column: Any
    level: Any
    difference: np.ndarray

    def __str__(self) -> str:
        name = one_line(self.column, LONGEST_NAME)
        if self.level is MISSING:
            return f"{name} missing"
        return name if self.level is None else f"{name} = {one_line(self.level, LONGEST_NAME)}"


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Profile(Result):
    """What each group of a labelling is like. `profile` makes it, and it prints as a table.

    Every list and array has an entry for each group. Missing values are left out; a group with no
    value in a column has NaN there (NaT for times), or None as its commonest level. Times are in
    their column's zone.

    Attributes
    ----------
    groups : list
        The labels, in sorted order.
    sizes : numpy.ndarray
        The number of rows, or their weight.
    columns : list
        The names of the table's columns; for an array, their positions.
    means, medians, spreads : dict of numpy.ndarray
        By column name, for numbers, booleans, dates, durations and the scores of ordered
        categories. A spread is a standard deviation, with divisor n - 1.
    differences : dict of numpy.ndarray
        By column name, how far the mean is above the overall one, in overall standard deviations.
    level_shares : dict of dict of numpy.ndarray
        By column name and then by level, its share of the values that are present. Of a category
        with over 1,000 levels, the 1,000 commonest.
    commonest, shares : dict
        By column name, the commonest level of a category and its share. The first wins a tie.
    missing : dict of numpy.ndarray
        By name, for the columns that have missing values, their share.
    ordered_levels : dict of list
        By column name, the levels of an ordered category. They score 1, 2, 3 and so on, unless they
        are rising numbers themselves.
    identifiers : list
        The names of the columns of free text or identifiers, which never set a group apart.
    examples : dict of list of list
        For those of them that are text: by group, up to three values from its most typical rows.
    typical_rows : numpy.ndarray
        The number of the row that is nearest to the group's means and shares.
    typical_names : list
        Those rows' names, or their numbers if the table has none.
    overall : Profile
        The same for the whole table, as its one group. It has no typical row.
    backend : str
        Where the work ran.

    Examples
    --------
    >>> found = ac.profile([[1, "a"], [3, "a"], [8, "b"]], ["low", "low", "high"])
    >>> found.groups, found.means[0].tolist(), found.commonest[1]
    (['high', 'low'], [8.0, 2.0], ['b', 'a'])
    >>> found.level_shares[1]["a"].tolist(), found.overall.medians[0].tolist()
    ([0.0, 1.0], [3.0])
    """

    groups: list[Any]
    sizes: np.ndarray
    columns: list[Any]
    means: dict[Any, np.ndarray]
    medians: dict[Any, np.ndarray]
    spreads: dict[Any, np.ndarray]
    differences: dict[Any, np.ndarray]
    level_shares: dict[Any, dict[Any, np.ndarray]]
    commonest: dict[Any, list[Any]]
    shares: dict[Any, np.ndarray]
    missing: dict[Any, np.ndarray]
    ordered_levels: dict[Any, list[Any]]
    identifiers: list[Any]
    examples: dict[Any, list[list[Any]]]
    typical_rows: np.ndarray | None
    typical_names: list[Any] | None
    overall: "Profile | None"
    backend: str

    def distinctive(self, count: int = 3) -> dict[Any, list[tuple[Any, Any, float]]]:
        """List the columns that most set each group apart.

        A level counts as a column of 0 and 1, and a category by its most telling level, or if
        it is ordered by its score. A difference counts for less where few of the group's values
        are known.

        Parameters
        ----------
        count : int, default 3
            The most columns for each group. Differences under 0.2 are left out.

        Returns
        -------
        dict of list of (column, level, difference)
            By group, the most telling first. The level is None for numbers and scores, and
            "(missing)" for the share of missing values. The difference is from the overall mean or
            share, in overall standard deviations.

        Examples
        --------
        >>> found = ac.profile([[1, 5], [3, 7], [8, 6]], [0, 0, 1]).distinctive()
        >>> [(column, round(difference, 2)) for column, level, difference in found[1]]
        [(0, 1.11)]
        """
        leading = self._leading(whole_number("count", count, 1))
        return {
            group: [(trait.column, trait.level, float(trait.difference[i])) for trait in traits]
            for i, (group, traits) in enumerate(zip(self.groups, leading, strict=True))
        }

    def _traits(self) -> list[Trait]:
        traits = []
        for name in self.columns if self.overall else ():
            assert self.overall
            if name in self.identifiers:
                continue
            if name in self.differences:
                traits.append(Trait(name, None, self.differences[name]))
            levels = [] if name in self.differences else self.level_shares[name]
            for level in [*levels, MISSING] if self._has_gaps(name) else levels:
                shares, share = self._shares(name, level), self.overall._shares(name, level)[0]
                spread = max(share * (1 - share), 0) ** 0.5 or np.inf
                traits.append(Trait(name, level, (shares - share) / spread))
        return traits

    def _has_gaps(self, name: Any) -> bool:
        return name in self.missing and bool(self.missing[name].max() >= SHOWN_MISSING)

    def _shares(self, name: Any, level: Any) -> np.ndarray:
        return self.missing[name] if level is MISSING else self.level_shares[name][level]

    def _known(self, trait: Trait) -> np.ndarray:
        """How far each group's known values speak for it, from 0 to 1."""
        if trait.level is MISSING or trait.column not in self.missing:
            return np.ones(len(self.groups))
        share = 1 - self.missing[trait.column]
        if not are_copies(self.sizes):
            return share
        count = share * self.sizes
        return np.maximum(share, count / (count + ENOUGH_VALUES))

    def _is_common(self, trait: Trait) -> np.ndarray:
        """Among many rare levels, a row or two would set any group apart."""
        levels = {} if trait.level in (None, MISSING) else self.level_shares[trait.column]
        if len(levels) <= MOST_PLAIN_LEVELS:
            return np.ones(len(self.groups), bool)
        overall = self._overall().level_shares[trait.column][trait.level]
        return np.maximum(levels[trait.level], overall) >= COMMON_SHARE

    def _leading(self, count: int) -> list[list[Trait]]:
        """The most telling traits of each group, one for each column."""
        traits, found = self._traits(), []
        differences = np.reshape([t.difference for t in traits], (len(traits), len(self.groups)))
        known = np.reshape(
            [np.where(self._is_common(trait), self._known(trait), 0) for trait in traits],
            differences.shape,
        )
        for own in np.nan_to_num((differences * known).T).round(9):
            chosen: dict[Any, Trait] = {}
            # Of two levels that tell the same, name the one that the group has.
            for at in np.lexsort((own < 0, -np.abs(own))):
                if len(chosen) == count or abs(own[at]) < LEAST_DIFFERENCE:
                    break
                chosen.setdefault(traits[at].column, traits[at])
            found.append(list(chosen.values()))
        return found

    def _texts(self, trait: Trait, groups: Sequence[int]) -> list[str]:
        """The trait's value in these groups, and then overall."""
        places = [(self, i) for i in groups] + ([(self.overall, 0)] if self.overall else [])
        if trait.level is None:
            spread = self.overall.spreads[trait.column][0] if self.overall else None
            return [number_text(part.means[trait.column][i], spread) for part, i in places]
        return [share_text(part._shares(trait.column, trait.level)[i]) for part, i in places]

    def _heading(self, trait: Trait) -> str:
        """Its name, with the ends of its scale if it is a score."""
        levels = self.ordered_levels.get(trait.column, []) if trait.level is None else []
        if level_scores(levels) == levels:
            return str(trait)
        low, high = (one_line(level, LONGEST_END) for level in (levels[0], levels[-1]))
        return f"{trait} (1 {low} to {len(levels)} {high})"

    def to_frame(self, library: Library = "pandas", *, full: bool = False) -> Frame:
        """Give the profile as a frame with a row for each group.

        Parameters
        ----------
        library : {"pandas", "polars", "pyarrow"}, default "pandas"
            The kind of frame to make.
        full : bool, default False
            Give every statistic, and a last row "overall".

        Returns
        -------
        data frame
            "cluster" (the index in pandas), "rows", and then each column's mean, or its commonest
            level and that level's share. In full, columns such as "age mean", "age median",
            "age spread", "age missing" and "home = rent".

        Examples
        --------
        >>> found = ac.profile([[1], [3], [8]], [0, 0, 1])
        >>> found.to_frame()
                 rows    0
        cluster
        0           2  2.0
        1           1  8.0
        >>> found.to_frame(full=True)["0 median"].to_dict()
        {0: 2.0, 1: 8.0, 'overall': 3.0}
        """
        if flag("full", full):
            return self._full_frame(library)
        columns: list[tuple[Any, Any]] = [(self._unused_name("rows"), self.sizes)]
        for name in self.columns:
            if name not in self.commonest:
                columns.append((name, self.means[name]))
            else:
                columns += [(name, self.commonest[name]), (f"{name} share", self.shares[name])]
        return new_frame(self._unused_name("cluster"), self.groups, columns, library)

    def _full_frame(self, library: Library) -> Frame:
        pairs = zip(self._statistics(), self._overall()._statistics(), strict=True)
        columns = [(name, np.append(own, overall)) for (name, own), (_, overall) in pairs]
        labels = [*(self.groups if library == "pandas" else map(str, self.groups)), "overall"]
        return new_frame("cluster", labels, columns, library)

    def _statistics(self) -> list[tuple[str, np.ndarray]]:
        kinds = {"mean": self.means, "median": self.medians, "spread": self.spreads}
        columns = [("rows", self.sizes)]
        for name in self.columns:
            columns += [(f"{name} {kind}", own[name]) for kind, own in kinds.items() if name in own]
            shares = {} if name in self.identifiers else self.level_shares.get(name, {})
            columns += [(f"{name} = {level}", own) for level, own in shares.items()]
            columns += [(f"{name} missing", self.missing[name])] if name in self.missing else []
        return columns

    def _overall(self) -> "Profile":
        if self.overall is None:
            raise ValueError("This profile has no overall figures. Make it again, with profile().")
        return self.overall

    def _unused_name(self, name: str) -> str:
        while name in self.columns:
            name += "_"
        return name

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Draw the means and shares as a grid, coloured by their difference from the overall ones.

        It shows the columns or levels that differ most: 30, or one for each of up to 60 groups.
        Beyond 40 groups the cells have no figures, and beyond 300 only the largest are drawn.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default a new figure.

        Returns
        -------
        matplotlib.axes.Axes

        Examples
        --------
        >>> ax = ac.profile([[1, "a"], [3, "a"], [8, "b"]], [0, 0, 1]).plot()
        """
        from arrayclust.plots.profile import profile_grid

        return profile_grid(self, self._overall(), ax)

    def _record(self) -> Record:
        own = {field.name: getattr(self, field.name) for field in fields(self)}
        # One array for each category, since a file stores every array apart.
        own["level_shares"] = {
            name: {"levels": list(shares), "shares": np.array(list(shares.values()))}
            for name, shares in self.level_shares.items()
        }
        own["overall"] = self.overall and self.overall._answer()
        return {"how": {"backend": own.pop("backend")}, **own}

    @classmethod
    def _from_record(cls, record: Record) -> Self:
        how, overall = record.pop("how"), record.pop("overall")
        record["level_shares"] = {
            name: dict(zip(own["levels"], own["shares"], strict=True))
            for name, own in record["level_shares"].items()
        }
        return cls(**how, **record, overall=overall and cls._from_record(overall | {"how": how}))

    def _view(self) -> View:
        view: list[str | Grid] = [f"Means and shares of {counted(len(self.groups), 'group')}"]
        is_tabled = len(self.groups) <= MOST_TABLED_GROUPS
        view += self._tables() if is_tabled else ["  to_frame(full=True) has their figures"]
        if self.identifiers:
            view.append(f"  free text or identifiers, not compared: {listed(self.identifiers)}")
        names = [one_line(group, LONGEST_CELL) for group in self.groups]
        if any(leading := self._leading(3)) or not is_tabled:
            view += ["", "What sets each group apart"]
            unsaid = "nothing much" if self.overall else "not recorded"
            for i, traits in enumerate(leading):
                said = ", ".join(self._said(trait, i) for trait in traits) or unsaid
                size = "" if is_tabled else f" ({self.sizes[i]:,.10g})"
                view.append(f"  {names[i]}{size}: {said}")
        for column, by_group in self.examples.items():
            view += ["", f"Typical rows' {one_line(column, LONGEST_NAME)}"]
            for name, texts in zip(names, by_group, strict=True):
                view += [f"  {name}: {line}" for line in _example_lines(texts)]
        return view

    def _tables(self) -> list[str | Grid]:
        """The groups side by side, in as many blocks as they need."""
        blocks = np.array_split(range(len(self.groups)), -(-len(self.groups) // BRIEF_COLUMNS))
        traits = [trait for name in self.columns for trait in self._listed(name)]
        shown = traits[:BRIEF_ROWS]
        view: list[str | Grid] = []
        for block in blocks:
            view += ["", self._table(block.tolist(), shown)]
        if rest := len(traits) - len(shown):
            view.append(f"  and {counted(rest, 'more line')}; to_frame(full=True) has them")
        return view[1:]

    def _table(self, groups: list[int], traits: list[Trait | str]) -> Grid:
        header, sizes = [self.groups[i] for i in groups], self.sizes[groups].tolist()
        if self.overall:
            header, sizes = [*header, "overall"], [*sizes, *self.overall.sizes]
        lines = [("rows", [f"{size:,.10g}" for size in sizes])]
        if self.typical_names is not None:
            names = [one_line(self.typical_names[i], 20) for i in groups]
            lines.append(("typical row", [*names, ""]))
        for trait in traits:
            if isinstance(trait, str):
                lines.append((trait, [""] * len(header)))
            elif trait.level is None and trait.column not in self.means:
                levels, shares = self.commonest[trait.column], self.shares[trait.column]
                cells = [
                    "-" if levels[i] is None else f"{levels[i]} {shares[i]:.0%}" for i in groups
                ]
                lines.append((str(trait), cells))
            else:
                lines.append((self._heading(trait), self._texts(trait, groups)))
        return Grid(header, [name for name, _ in lines], [own for _, own in lines], brief=False)

    def _listed(self, name: Any) -> list[Trait | str]:
        """A column's lines in the printed table. An old profile has only its commonest level."""
        if name in self.identifiers and name not in self.means:
            return []
        lines: list[Trait | str] = [Trait(name, None, self.sizes)]
        if name not in self.means and self.overall:
            overall = self.overall.level_shares[name]
            common = sorted(overall, key=lambda level: -overall[level][0])[:SHOWN_LEVELS]
            lines = [Trait(name, level, self.sizes) for level in overall if level in common]
            if rest := len(overall) - len(common):
                lines.append(f"  and {rest:,} rarer levels")
        return [*lines, Trait(name, MISSING, self.sizes)] if self._has_gaps(name) else lines

    def _said(self, trait: Trait, group: int) -> str:
        own, overall = self._texts(trait, [group])
        is_above = trait.difference[group] > 0
        if trait.level is not None:
            return f"{'' if is_above else 'less often '}{trait} ({own} against {overall})"
        if trait.column in self.ordered_levels and self._heading(trait) != str(trait):
            overall += f"; most often {one_line(self.commonest[trait.column][group], LONGEST_NAME)}"
        return f"{'high' if is_above else 'low'} {trait} ({own} against {overall})"


def _example_lines(texts: list[Any]) -> list[str]:
    """Short ones share a line."""
    lines = [f'"{one_line(text, LONGEST_EXAMPLE)}"' for text in texts]
    return lines if sum(map(len, lines)) > LONGEST_EXAMPLE else [", ".join(lines) or "-"]

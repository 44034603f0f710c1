"""Checks of arguments that every layer needs."""

from collections.abc import Collection
from difflib import get_close_matches
from numbers import Integral


def choose(what: str, given: object, choices: Collection[str]) -> str:
    """The choice that `given` spells, in any case; otherwise an error that lists them."""
    by_lower = {choice.lower(): choice for choice in choices}
    if isinstance(given, str) and given.lower() in by_lower:
        return by_lower[given.lower()]
    listed = ", ".join(map(repr, choices))
    if not isinstance(given, str):
        raise TypeError(f"{what} must be one of {listed}, not a {type(given).__name__}.")
    close = get_close_matches(given.lower(), by_lower, n=1)
    hint = f" Did you mean {by_lower[close[0]]!r}?" if close else ""
    raise ValueError(f"Unknown {what} {given!r}.{hint} The choices are {listed}.")


def whole_number(what: str, given: object, least: int) -> int:
    """`given` as an int no smaller than `least`."""
    if isinstance(given, bool) or not isinstance(given, Integral):
        raise TypeError(f"{what} must be a whole number, not {given!r}.")
    if int(given) < least:
        raise ValueError(f"{what} must be at least {least}, not {given}.")
    return int(given)

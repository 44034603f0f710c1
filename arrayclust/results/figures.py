"""Means and shares as text, with the digits that tell groups apart."""

from typing import Any

import numpy as np

SECONDS = {"days": 86_400, "hours": 3600, "minutes": 60, "seconds": 1}


def share_text(share: float) -> str:
    if np.isnan(share):
        return "-"
    # A rare level must not read as absent, nor a common one as the only one.
    return f"{share:.1%}" if 0 < min(share, 1 - share) < 0.05 else f"{share:.0%}"


def number_text(value: Any, spread: Any) -> str:
    """Four digits, or enough to show a hundredth of the column's `spread` if that is known."""
    if np.isnan(value):
        return "-"
    if isinstance(value, np.datetime64):
        is_wide = spread is not None and spread > np.timedelta64(10, "D")
        text = np.datetime_as_string(value, "D" if is_wide else "s")
        return str(text).replace("T", " ").removesuffix(" 00:00:00")
    if isinstance(value, np.timedelta64):
        sizes = {name: value / np.timedelta64(unit, "s") for name, unit in SECONDS.items()}
        name = next((name for name, size in sizes.items() if abs(size) >= 1), "seconds")
        return f"{sizes[name]:.4g} {name}"
    digits = 4
    if spread and abs(value) > spread > 1e-14 * abs(value):
        digits = max(2 + int(np.ceil(np.log10(abs(value) / spread))), digits)
    return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e15 else f"{value:.{digits}g}"
